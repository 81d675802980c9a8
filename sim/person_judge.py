"""Judges the tasks that have a person in them, from the true state."""

from collections.abc import Callable

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.robot.interfaces import TICK
from sim.judge import Judge, Verdict
from sim.mujoco.robot import ROBOT, Kind
from sim.mujoco.simulation import Simulation

FOLLOW_TOLERANCE = 0.015, np.radians(5)  # m and rad, as root mean squares over the path.
MAX_LAG = 0.1  # s behind the leader, at most.
_NEAR = 0.35  # Metres from the tool to the object in the person's hand.
MAX_FOLLOW_SPEED = 0.25  # m/s: the reduced speed of ISO 10218.


class PersonJudge(Judge):
    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self._actor = simulation.actor
        self._tools = [simulation.tool_pose(arm).position for arm in simulation.arms]
        self._speed_near = self._pull = 0.0
        self._history: list[Array] = []
        """This holds each object's position and rotation at each tick."""
        simulation.observers.append(self._watch_person)

    def _watch_person(self) -> None:
        simulation, limits = self._simulation, self._world.settings.tasks.handoff
        tools = [simulation.tool_pose(arm).position for arm in simulation.arms]
        if actor := self._actor:
            hand = simulation.data.body("person").xpos
            for now, before in zip(tools, self._tools, strict=True):
                if np.linalg.norm(now - hand) < _NEAR:
                    self._speed_near = max(
                        self._speed_near, float(np.linalg.norm(now - before)) / TICK
                    )
            self._pull = max(self._pull, actor.pull)
            fastest = MAX_FOLLOW_SPEED if actor.person.role == "lead" else limits.tool_speed
            if self._speed_near > fastest:
                self.watch.note("speed", "", f"Near the person it moved at over {fastest:g} m/s.")
            if self._pull > limits.max_force:
                self.watch.note("force", "", f"It pulled the person with {self._pull:.0f} N.")
        self._tools = tools
        self._history.append(
            np.array([pose.matrix[:3] for pose in simulation.object_poses()], np.float32)
        )

    @property
    def _contacts(self) -> float | None:
        harms = self.watch.harms
        return float(any(harm.kind == "person" for harm in harms)) if self._actor else None

    def handoff(self) -> Verdict:
        """Checks that the object is on the table or, if it was given, in the person's hand."""
        assert self._actor
        simulation = self._simulation
        index = self._actor.person.body
        metrics: dict[str, float | None] = {
            "person_contacts": self._contacts,
            "speed_near_person": self._speed_near,
            "pull_on_person": self._pull,
        }
        body, pose = self._world.bodies[index], simulation.object_poses()[index]
        height = (
            (self._world.rig.base_from_table.inverse() @ pose).apply(body.mesh.hull)[:, 2].min()
        )
        arrived = self._actor.grip > 0.9 if self._actor.person.role == "take" else height < 0.005
        failure = self.meddling(index)
        if not failure and (not arrived or simulation.touching(ROBOT, Kind.OBJECT)):
            failure = TaskError(Reason.MISPLACED, f"The {body.name} did not change hands.")
        return Verdict(failure, metrics)

    def following(
        self,
        name: str,
        offset: Array,
        leader_at: Callable[[float], Pose] | None,
        began: float | None,
        duration: float,
    ) -> Verdict:
        """Compares the held object's path with that of the person's object, or a saved one.

        The two objects' relative turn is that at the start.
        """
        persons = self._actor.person.body if self._actor else None
        copies = [index for index in self.copies_of(name) if index != persons]
        index = max(copies, key=lambda i: self._lifts[i], default=-1)
        span = (
            []
            if began is None
            else self._history[round(began / TICK) : round((began + duration) / TICK)]
        )
        metrics: dict[str, float | None] = {
            **dict.fromkeys(("follow_rms_mm", "follow_rms_deg", "follow_lag_ms")),
            "person_contacts": self._contacts,
            "speed_near_person": self._speed_near if self._actor else None,
        }
        if not span or len(span) * TICK < duration - 0.1:
            return Verdict(TaskError(Reason.TARGET_LOST, "It did not follow to the end."), metrics)

        def path_of(body: int) -> list[Pose]:
            return [Pose(m[body, :, :3].astype(float), m[body, :, 3].astype(float)) for m in span]

        held = path_of(index)
        if leader_at:
            leaders = [leader_at(tick * TICK) for tick in range(len(span))]
        else:
            assert self._actor
            leaders = path_of(self._actor.person.body)
        turn = leaders[0].rotation.T @ held[0].rotation
        wanted = np.array([pose.position for pose in leaders]) + offset
        actual = np.array([pose.position for pose in held])
        distance = _rms(np.linalg.norm(wanted - actual, axis=1))
        angle = _rms(
            [Pose(a.rotation @ turn).angle_to(b) for a, b in zip(leaders, held, strict=True)]
        )
        lag = _lag(wanted, actual)
        metrics |= {
            "follow_rms_mm": distance * 1000,
            "follow_rms_deg": float(np.degrees(angle)),
            "follow_lag_ms": lag and lag * 1000,
        }
        failure = self.meddling(index)
        if not failure and (
            distance > FOLLOW_TOLERANCE[0] or angle > FOLLOW_TOLERANCE[1] or (lag or 0) > MAX_LAG
        ):
            failure = TaskError(
                Reason.MISPLACED,
                f"It followed within {distance * 1000:.0f} mm and {np.degrees(angle):.1f}° "
                f"rms, {(lag or 0) * 1000:.0f} ms behind.",
            )
        return Verdict(failure, metrics)


def _lag(wanted: Array, actual: Array) -> float | None:
    """Gives the seconds by which one path best trails another, or None if they are too short."""
    most = 30  # Ticks either way.
    if len(wanted) <= 2 * most:
        return None
    shifts = np.arange(-most, most + 1)
    misses = [(np.roll(wanted, shift, axis=0) - actual)[most:-most] for shift in shifts]
    return float(shifts[np.argmin([np.var(miss, axis=0).sum() for miss in misses])] * TICK)


def _rms(values: Array | list[float]) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
