"""Says from the true state whether a task succeeded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grasp_app.boxes import Box, bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z, rotation_between
from grasp_app.grasping.goals import DOWN, Goal, Into, OnSurface, OnTable, Onto
from grasp_app.grasping.layouts import Layout
from grasp_app.grasping.placements import is_within, on_surface, on_table
from grasp_app.grasping.rearranging import Assignment
from grasp_app.objects.catalogue import KnownObject, find_object, heading, known_objects
from grasp_app.objects.measured import UNKNOWN_THING
from grasp_app.perception.constraints import top_surface
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import Event, Message
from grasp_app.robot.gripper import MIN_CLEARANCE, MIN_SQUEEZE, Gripper
from sim.harm import HarmWatch
from sim.mujoco.robot import ROBOT, Kind
from sim.mujoco.simulation import Simulation
from sim.props import object_from_own
from sim.scene import Body

# An object is at its goal within these metres and radians, on the table and on another object.
PLACE_TOLERANCE = 0.015, np.radians(10)
STACK_TOLERANCE = 0.010, np.radians(5)


@dataclass(frozen=True)
class Verdict:
    failure: TaskError | None
    """This is None if the goal was reached. Harm is judged apart."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    """One that could not be measured is None."""


class Judge:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._world = simulation, simulation.world
        self._starts, self._origins = simulation.object_poses(), simulation.object_positions()
        self._lifts = np.zeros(len(self._starts))
        self.watch = HarmWatch(simulation)
        simulation.observers.append(self._watch)

    def _watch(self) -> None:
        moves = self._simulation.object_positions() - self._origins
        self._lifts = np.maximum(self._lifts, moves[:, 2])

    def truth(self) -> list[dict[str, object]]:
        rows = zip(
            self._world.bodies,
            self._starts,
            self._simulation.object_poses(),
            self._lifts,
            strict=True,
        )
        return [
            {
                "name": body.name,
                "start": (start @ object_from_own(body.name)).to_json(),
                "end": (end @ object_from_own(body.name)).to_json(),
                "max_lift": float(lift),
            }
            for body, start, end, lift in rows
        ]

    def hear(self, event: Event) -> None:
        """Takes note of a push that the robot declares."""
        if isinstance(event, Message) and event.topic == "pushes":
            self.watch.allow_push(np.array(event.data["start"]), np.array(event.data["end"]))

    def meddling(self, *handled: int) -> TaskError | None:
        """Gives a failure if the robot moved an object that it was not to handle, and did not put
        it back. One that stood on a handled object has no place to go back to."""
        bodies, ends = self._world.bodies, self._simulation.object_poses()
        for index in (self.watch.grasped | self.watch.pushed.keys()).difference(handled):
            start, end, name = self._starts[index], ends[index], bodies[index].name
            is_back = start.distance_to(end) <= PLACE_TOLERANCE[0]
            is_back &= start.angle_to(end) <= PLACE_TOLERANCE[1]
            if not is_back and not any(bears(bodies[i].box, bodies[index].box) for i in handled):
                shift = start.distance_to(end) * 1000
                return TaskError(Reason.MISPLACED, f"The {name} was moved by {shift:.0f} mm.")
        return None

    def copies_of(self, name: str) -> list[int]:
        return [index for index, body in enumerate(self._world.bodies) if body.name == name]

    def as_it_is(self, index: int) -> KnownObject:
        body = self._world.bodies[index]
        known = find_object(body.name)
        return known.resized(body.mesh.size) if known.spec.kind else known

    def placement(self, name: str, goal: Goal | None) -> Verdict:
        copies = self.copies_of(name)
        failure: TaskError | None
        if not copies or goal is None:
            failure = TaskError(Reason.MISPLACED, f"No {name} was put anywhere.")
            return Verdict(failure, _place_errors())
        shifts = np.linalg.norm(self._simulation.object_positions() - self._origins, axis=1)
        # Another copy may have been lifted too, to make room, but that one was put back.
        index = max(copies, key=lambda i: shifts[i] + self._lifts[i] / 100)
        end = self._simulation.object_poses()[index]
        wanted = (find_object(name).nearest_alike(pose, end) for pose in self._wanted(index, goal))
        errors = [(end.distance_to(pose), end.angle_to(pose)) for pose in wanted]
        if not errors:
            failure = TaskError(Reason.MISPLACED, f"The {name} is not at its goal.")
            return Verdict(failure, _place_errors())
        distance, angle = min(errors, key=lambda error: error[1])
        metrics = (
            _place_errors()
            if isinstance(goal, Into | OnSurface)
            else _place_errors(distance, angle)
        )
        limits = STACK_TOLERANCE if isinstance(goal, Onto) else PLACE_TOLERANCE
        failure = self.meddling(index)
        if not failure and (distance > limits[0] or angle > limits[1]):
            failure = _missed(name, distance, angle)
        if not failure and self._simulation.touching(ROBOT, Kind.OBJECT):
            failure = TaskError(Reason.MISPLACED, f"The robot still touches the {name}.")
        return Verdict(failure, metrics)

    def unknown_placement(
        self, near: Sequence[float], goal: OnTable | Into | OnSurface | None
    ) -> Verdict:
        """Checks the thing that began nearest to an x and y. It has no front, and so no yaw."""
        if goal is None or not self._starts:
            return Verdict(TaskError(Reason.MISPLACED, "Nothing was moved."), _place_errors())
        index = int(np.linalg.norm(self._origins[:, :2] - near, axis=1).argmin())
        name, start = self._world.bodies[index].name, self._starts[index]
        end = self._simulation.object_poses()[index]
        if not isinstance(goal, OnTable):
            outside = TaskError(Reason.MISPLACED, f"The {name} did not end at the {goal.name}.")
            return Verdict(
                self.meddling(index) if self._wanted(index, goal) else outside, _place_errors()
            )
        distance = end.distance_to(Pose.at((goal.x, goal.y, start.position[2])))
        tilt = float(np.arccos(np.clip(start.rotation[2] @ end.rotation[2], -1, 1)))
        is_off = distance > PLACE_TOLERANCE[0] or tilt > PLACE_TOLERANCE[1]
        failure = self.meddling(index) or (_missed(name, distance, tilt) if is_off else None)
        return Verdict(failure, _place_errors(distance, tilt))

    def clearance(self, into: str) -> Verdict:
        """Checks that everything is in a bin, and counts the things that a hand fits."""
        bodies, robot = self._world.bodies, self._world.settings.robot
        is_in = np.array([bool(self._wanted(i, Into(into))) for i in range(len(bodies))], bool)
        grippers = [Gripper.of(robot, arm) for arm in robot.arms]
        fits = np.array([any(_fits(body, hand) for hand in grippers) for body in bodies], bool)
        left = ", ".join(body.name for body, done in zip(bodies, is_in, strict=True) if not done)
        counts = {
            "things": len(bodies),
            "things_that_fit": fits.sum(),
            "things_cleared": (fits & is_in).sum(),
        }
        failure = TaskError(Reason.MISPLACED, f"Not in the {into}: {left}.") if left else None
        return Verdict(failure, {name: int(count) for name, count in counts.items()})

    def true_objects(self) -> list[Estimate]:
        """Gives the objects that the robot could know, at their true poses."""
        bodies, poses = self._world.bodies, self._simulation.object_poses()
        known = [index for index, body in enumerate(bodies) if body.name in known_objects()]
        return [
            Estimate(self.as_it_is(index), poses[index], np.zeros((6, 6)), 1) for index in known
        ]

    def placements(self, goals: Sequence[tuple[str, Pose, bool]]) -> Verdict:
        """Checks a script's goals: each a name, a pose, and whether that is only one in a bin."""
        errors, failure = [], None
        for name, goal, in_bin in goals:
            copies = [thing for thing in self.true_objects() if thing.name == name]
            thing = min(copies, key=lambda copy: copy.pose.distance_to(goal), default=None)
            if name == UNKNOWN_THING:  # Its measured frame is not its true one.
                miss = min(map(goal.distance_to, self._simulation.object_poses()), default=np.inf)
                failure = _missed(name, miss, 0) if miss > PLACE_TOLERANCE[0] else failure
                continue
            if thing is None:
                return Verdict(TaskError(Reason.MISPLACED, f"The table has no {name}."))
            distance = thing.pose.distance_to(goal)
            angle = thing.pose.angle_to(thing.known.nearest_alike(goal, thing.pose))
            errors += [] if in_bin else [(distance, angle)]
            limits = (thing.known.radius, np.inf) if in_bin else PLACE_TOLERANCE
            if distance > limits[0] or angle > limits[1]:
                failure = _missed(name, distance, angle)
        return Verdict(
            failure, _place_errors(*np.max(errors, axis=0)) if errors else _place_errors()
        )

    def tidiness(self, layout: Layout) -> Verdict:
        """Checks that all is home. Any known object may be moved, as it may stand on a home."""
        place = self._world.settings.workcell, self._world.rig.base_from_table
        assigned = Assignment(layout, self.true_objects(), *place)
        homes, missing = assigned.poses, assigned.missing
        errors = {t: (t.pose.distance_to(home), t.pose.angle_to(home)) for t, home in homes.items()}
        faults = [f"The table has no {home.name}." for home in missing] + [
            f"The {thing.name} ended {distance * 1000:.0f} mm and {np.degrees(angle):.0f}° "
            "from home."
            for thing, (distance, angle) in errors.items()
            if distance > PLACE_TOLERANCE[0] or angle > PLACE_TOLERANCE[1]
        ]
        for thing, home in assigned.homes.items():
            if home.area and not assigned.is_home(thing):
                faults.append(f"The {thing.name} did not end at the {home.area.name}.")
        if self._simulation.touching(ROBOT, Kind.OBJECT):
            faults.append("The robot still touches an object.")
        metrics = _place_errors(*np.max([*errors.values()], axis=0)) if errors else _place_errors()
        untidy = TaskError(Reason.MISPLACED, " ".join(faults)) if faults else None
        return Verdict(untidy, metrics)

    def _wanted(self, index: int, goal: Goal) -> list[Pose]:
        """Gives the true poses that would each fulfil a goal."""
        world, poses = self._world, self._simulation.object_poses()
        place = world.settings.workcell, world.rig.base_from_table
        body, end = world.bodies[index], poses[index]
        if isinstance(goal, Into | OnSurface):
            return [end] * is_within(goal, Box(body.name, end, body.mesh.size), *place)
        if isinstance(goal, Pose):
            return [goal]
        start = (
            Pose(rotation_between(DOWN[goal.rests_on], -Z))
            if goal.rests_on
            else self._starts[index]
        )
        if isinstance(goal, OnTable):
            goal = replace(goal, yaw=heading(end)) if goal.rests_on and goal.yaw is None else goal
            return [on_table(goal, self.as_it_is(index), start, world.rig.base_from_table)]
        supports = [
            Box(goal.name, poses[other], world.bodies[other].mesh.size)
            for other in self.copies_of(goal.name)
            if other != index
        ]
        nearest = sorted(supports, key=lambda box: box.pose.distance_to(end))[:1]
        thing = Box("", start, body.mesh.size)
        return [pose for box in nearest for pose in on_surface(top_surface(box), thing)]


def _fits(body: Body, gripper: Gripper) -> bool:
    """Says whether fingers can pass and squeeze a thing as it stood, across a side of its box."""
    widths = body.mesh.size[np.abs(body.start.rotation[2]) < 0.5]
    passes = widths <= gripper.open_gap - 2 * MIN_CLEARANCE
    return bool((passes & (widths >= gripper.closed_gap + MIN_SQUEEZE)).any())


def _missed(name: str, distance: float, angle: float) -> TaskError:
    miss = f"{distance * 1000:.0f} mm and {np.degrees(angle):.0f}°"
    return TaskError(Reason.MISPLACED, f"The {name} ended {miss} from its goal.")


def _place_errors(
    distance: float | None = None, angle: float | None = None
) -> dict[str, float | None]:
    return {
        "place_error_mm": None if distance is None else float(distance * 1000),
        "place_error_deg": None if angle is None else float(np.degrees(angle)),
    }
