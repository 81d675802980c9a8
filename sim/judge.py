"""Says from the true state whether a task succeeded."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping import placements
from grasp_app.grasping.layouts import Layout
from grasp_app.grasping.placements import Goal, Into, OnTable, Onto
from grasp_app.grasping.rearranging import assign
from grasp_app.objects.catalogue import KnownObject, find_object, known_objects
from grasp_app.objects.measured import UNKNOWN_THING
from grasp_app.perception.constraints import top_surface
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import MIN_CLEARANCE, MIN_SQUEEZE, Gripper
from grasp_app.world.workcell import bin_interior
from sim.harm import MAX_DISTURBANCE, HarmWatch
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
        self._lifts, self._shifts = np.zeros((2, len(self._starts)))
        self.watch = HarmWatch(simulation)
        simulation.observers.append(self._watch)

    def _watch(self) -> None:
        moves = self._simulation.object_positions() - self._origins
        self._lifts = np.maximum(self._lifts, moves[:, 2])
        self._shifts = np.maximum(self._shifts, np.linalg.norm(moves, axis=1))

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

    def meddling(self, *handled: int) -> TaskError | None:
        """Gives a failure if the robot carried off an object that it was not to handle."""
        for index in self.watch.grasped.difference(handled):
            if self._shifts[index] > MAX_DISTURBANCE:
                name, shift = self._world.bodies[index].name, self._shifts[index] * 1000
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
        index = max(copies, key=lambda i: self._lifts[i])
        end = self._simulation.object_poses()[index]
        wanted = (find_object(name).nearest_alike(pose, end) for pose in self._wanted(index, goal))
        errors = [(end.distance_to(pose), end.angle_to(pose)) for pose in wanted]
        if not errors:
            failure = TaskError(Reason.MISPLACED, f"The {name} is not at its goal.")
            return Verdict(failure, _place_errors())
        distance, angle = min(errors, key=lambda error: error[1])
        metrics = _place_errors() if isinstance(goal, Into) else _place_errors(distance, angle)
        limits = STACK_TOLERANCE if isinstance(goal, Onto) else PLACE_TOLERANCE
        failure = self.meddling(index)
        if not failure and (distance > limits[0] or angle > limits[1]):
            failure = _missed(name, distance, angle)
        if not failure and self._simulation.touching(ROBOT, Kind.OBJECT):
            failure = TaskError(Reason.MISPLACED, f"The robot still touches the {name}.")
        return Verdict(failure, metrics)

    def unknown_placement(self, near: Sequence[float], goal: OnTable | Into | None) -> Verdict:
        """Checks the thing that began nearest to an x and y. It has no front, and so no yaw."""
        if goal is None or not self._starts:
            return Verdict(TaskError(Reason.MISPLACED, "Nothing was moved."), _place_errors())
        index = int(np.linalg.norm(self._origins[:, :2] - near, axis=1).argmin())
        name, start = self._world.bodies[index].name, self._starts[index]
        end = self._simulation.object_poses()[index]
        if isinstance(goal, Into):
            outside = TaskError(Reason.MISPLACED, f"The {name} is not in the {goal.name}.")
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
        homes, missing = assign(layout, self.true_objects(), self._world.rig.base_from_table)
        errors = {t: (t.pose.distance_to(home), t.pose.angle_to(home)) for t, home in homes.items()}
        faults = [f"The table has no {home.name}." for home in missing] + [
            f"The {thing.name} ended {distance * 1000:.0f} mm and {np.degrees(angle):.0f}° "
            "from home."
            for thing, (distance, angle) in errors.items()
            if distance > PLACE_TOLERANCE[0] or angle > PLACE_TOLERANCE[1]
        ]
        if self._simulation.touching(ROBOT, Kind.OBJECT):
            faults.append("The robot still touches an object.")
        metrics = _place_errors(*np.max([*errors.values()], axis=0)) if errors else _place_errors()
        untidy = TaskError(Reason.MISPLACED, " ".join(faults)) if faults else None
        return Verdict(untidy, metrics)

    def _wanted(self, index: int, goal: Goal) -> list[Pose]:
        world, poses = self._world, self._simulation.object_poses()
        boxes = [
            Box(body.name, pose, body.mesh.size)
            for body, pose in zip(world.bodies, poses, strict=True)
        ]
        thing, as_it_stood = boxes[index], Box("", self._starts[index], boxes[index].size)
        match goal:
            case OnTable():
                known, table = self.as_it_is(index), world.rig.base_from_table
                return [placements.on_table(goal, known, self._starts[index], table)]
            case Onto():
                supports = [box for box in boxes if box.name == goal.name and box is not thing]
                nearest = sorted(supports, key=lambda box: box.pose.distance_to(thing.pose))[:1]
                return [
                    pose
                    for box in nearest
                    for pose in placements.on_surface(top_surface(box), as_it_stood)
                ]
            case Into():
                interior = bin_interior(
                    goal.name, world.settings.workcell, world.rig.base_from_table
                )
                inside = placements.lies_within(Box("", thing.pose, thing.size / 2), interior)
                return [thing.pose] if inside and thing.gap_to(interior) < 0 else []
            case Pose():
                return [goal]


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
