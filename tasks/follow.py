"""Picks one object up, and moves it along the path of another that a person moves."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.polynomial.polynomial import polyfit

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.motion.gate import BESIDE_A_PERSON
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.recorded_path import RecordedPath, Waypoint
from grasp_app.motion.servo import Servo
from grasp_app.objects.catalogue import find_object
from grasp_app.robot.model import ArmModel
from tasks.machine import DONE, Task, state
from tasks.session import Session
from tasks.skills import look, meet, pick, place, space
from tasks.skills.watch import Watcher

_RATE = 30  # Poses a second, which is all that the camera gives.
_PERSON_MARGIN = 0.03  # m more than in a handoff, since the arm moves faster here.
_ROOM = 0.44, 0.5, 0.3  # m along x, y and z that a person's usual sweep and the hand take up.
_RESUME_TIME = 1.5  # s over which it speeds up again after a pause.
_MAX_LOST = 5.0  # s for which it waits to see the leader, or to catch up with it.
_CLOSE_ENOUGH = 0.015  # m rms between where the held object was and where it should have been.
_RECENT, _FEWEST_POSES = 0.35, 6  # A parabola is fitted to the last so many seconds of the leader.
_TRUST = 0.7  # The share of its bend that is carried on. All of it would pass a tremor on too.
_MAX_BEHIND = 0.05  # m from its goal, beyond which the hand is not keeping up.


class Follow(Task):
    """The held object keeps the configured offset from the leader, and turns as the leader
    turns."""

    watcher: Watcher | None = None

    def __init__(
        self, station: Session, name: str, leader: str, saved: RecordedPath | None = None
    ) -> None:
        super().__init__(station, name)
        self.leader, self._saved = leader, saved
        self._settings, self._watching = station.settings.tasks.follow, ExitStack()
        self.offset = np.array(self._settings.offset)
        self.duration = saved.duration if saved else self._settings.duration
        self.waypoints: list[Waypoint] = []
        self._trace: list[list[float]] = []
        """Each row is a time, and where the held object then was."""
        self.began, self._lost_at = np.inf, -np.inf

    @state("plan", timeout=np.inf)
    def prepare(self) -> str:
        meet.ask_operator(
            self.station, f"Keep out of the camera's view until asked. Follow the {self.leader}?"
        )
        return "plan"

    @state("fetch", timeout=30)
    def plan(self) -> str:
        self._choice = pick.choose(self.station, self.name)
        self.offset = np.multiply(
            self._settings.offset, [1, _side(self._choice[1].candidate.arm), 1]
        )
        # The hand cannot follow into space that has not been seen to be free.
        room = Box("room to follow", Pose.at(self._usual_place() + self.offset), np.array(_ROOM))
        space.look_into(self.station, room, looks=3)
        return "fetch"

    @state("wait", timeout=90, on_error="recover")
    def fetch(self) -> str:
        self._home = pick.fetch(self.station, *self._choice).pose
        arm = self.station.held.arm
        self.station.controller.travel(
            self.station.overhead(arm), self._beside(Pose.at(self._usual_place()))
        )
        return "wait"

    @state("join", timeout=np.inf)
    def wait(self) -> str:
        if self._saved:
            self._start = self._saved.pose(0)
            return "join"
        self.watcher = Watcher(self.station, find_object(self.leader), _RATE)
        self._watching.enter_context(self.watcher.running())
        self.station.note(f"hold the {self.leader} still over the table")
        nobody = TaskError(
            Reason.NOT_DETECTED, f"Nobody held a {self.leader} still in the camera's view."
        )
        self._start = meet.wait_for(self.station, self.watcher.steady, nobody).pose
        return "join"

    @state("follow", timeout=40)
    def join(self) -> str:
        station, hold = self.station, self.station.held
        if self.watcher:
            station.world.expect_person()
        station.controller.travel(station.overhead(hold.arm), self._beside(self._start))
        self._start = (
            (self.watcher and self.watcher.steady()) or replace(hold.in_tool, pose=self._start)
        ).pose
        self._leader_from_held = (
            self._start.rotation.T
            @ (station.controller.tool(hold.arm) @ hold.in_tool.pose).rotation
        )
        self._servo = Servo(station.executor, hold.arm)
        self.began = station.now()
        station.note(f"move the {self.leader}")
        return "follow"

    @state("pause", "put_back", timeout=np.inf)
    def follow(self) -> str:
        station, lag = self.station, self.station.settings.motion.arm_lag
        scene, resumed, kept_up_at = self._scene(), station.now(), station.now()
        try:
            while not self._is_over():
                if self.watcher and not self.watcher.is_fresh:
                    self._lost_at = station.now()
                    return "pause"
                if scene.version != station.world.version:
                    scene = self._scene()
                leader, velocity = self._leader_in(lag)
                held = Pose(leader.rotation @ self._leader_from_held, leader.position + self.offset)
                goal = held @ station.held.in_tool.pose.inverse()
                velocity[:3] += np.cross(velocity[3:], goal.position - held.position)
                share = (
                    min((station.now() - resumed) / _RESUME_TIME, 1.0)
                    if self._lost_at > self.began
                    else 1.0
                )
                self._servo.towards(
                    scene,
                    self._servo.tool.nudged(share * self._servo.tool.step_to(goal)),
                    share * velocity,
                )
                in_hand = station.controller.tool(station.held.arm) @ station.held.in_tool.pose
                self._trace.append([station.now(), *in_hand.position])
                if self._servo.tool.distance_to(goal) < _MAX_BEHIND:
                    kept_up_at = station.now()
                if station.now() - kept_up_at > _MAX_LOST:
                    raise TaskError(
                        Reason.UNREACHABLE,
                        "The arm cannot keep up: "
                        f"{self._servo.objection or 'the path leaves its reach'}.",
                    )
        finally:
            self._servo.stop(scene)
        return "put_back"

    @state("follow", "put_back", timeout=_MAX_LOST + 1)
    def pause(self) -> str:
        assert self.watcher
        while not self.watcher.is_fresh:
            if self._is_over():
                return "put_back"
            if self.station.now() - self._lost_at > _MAX_LOST:
                raise TaskError(
                    Reason.TARGET_LOST,
                    f"The {self.leader} has been out of sight for {_MAX_LOST:g} s.",
                )
            self.station.executor.tick()
        return "follow"

    @state(DONE, timeout=120)
    def put_back(self) -> str:
        station = self.station
        if watcher := self.watcher:
            station.note(f"take the {self.leader} away")
            meet.wait_until_alone(station, watcher)
            self._watching.close()
        look.survey(station)
        place.put_back(station, self._home)
        if (miss := self._miss()) > _CLOSE_ENOUGH:
            raise TaskError(
                Reason.MISPLACED, f"The hand kept only within {miss * 1000:.0f} mm rms."
            )
        return DONE

    @state("plan", timeout=1)
    def recover(self) -> str:
        if self.station.hold:
            raise self.failures[-1]
        self.give_up_if_spent()
        return "plan"

    def _is_over(self) -> bool:
        return self.station.now() - self.began >= self.duration

    def _leader_in(self, ahead: float) -> tuple[Pose, Array]:
        if self._saved:
            elapsed = self.station.now() - self.began + ahead
            return self._saved.pose(elapsed), self._saved.velocity(elapsed)
        assert self.watcher
        seen = self.watcher.history[-1]
        if not self.waypoints or seen.time > self.waypoints[-1].time:
            self.waypoints.append(
                Waypoint.model_validate(seen.pose.to_json() | {"time": seen.time})
            )
        pose, velocity = self.watcher.predict(ahead)
        # The tracker's filter takes the speed to be steady, and so trails a hand that swings.
        recent = [each for each in self.watcher.history if each.time > seen.time - _RECENT]
        if len(recent) < _FEWEST_POSES:
            return pose, velocity
        times, horizon = (
            [each.time - seen.time for each in recent],
            self.station.now() + ahead - seen.time,
        )
        place, speed, bend = polyfit(times, [each.pose.position for each in recent], 2)
        velocity[:3] = speed + _TRUST * bend * horizon
        return Pose(pose.rotation, place + speed * horizon + _TRUST * bend * horizon**2), velocity

    def _miss(self) -> float:
        """Gives how far the held object kept from its place beside the leader, as a root mean
        square. That is by where the leader was later seen to be, and not by the prediction."""
        leader = self._saved.waypoints if self._saved else self.waypoints
        if not self._trace or not leader:
            return 0.0
        start = leader[0].time - self.began if self._saved else 0
        times, places = np.array(self._trace)[:, 0] + start, np.array(self._trace)[:, 1:]
        seen_at, seen = [each.time for each in leader], np.array([each.position for each in leader])
        wanted = np.column_stack([np.interp(times, seen_at, axis) for axis in seen.T]) + self.offset
        return float(np.sqrt(np.mean(np.sum((places - wanted) ** 2, axis=1))))

    def _scene(self) -> PlanningScene:
        """Gives the scene for following, which is faster than a handoff and keeps further off.

        It stays above the travel height, where the search for people would show anything new.
        """
        station = self.station
        scene = station.overhead(station.held.arm).adding(
            *(box.grown(_PERSON_MARGIN) for box in self.watcher.hands) if self.watcher else ()
        )
        if self.watcher and self.watcher.history:
            scene = scene.adding(self.watcher.history[-1].box.grown(_PERSON_MARGIN))
        limits = {
            "tool_speed": min(self._settings.tool_speed, BESIDE_A_PERSON),
            "collision_force": station.settings.tasks.handoff.max_force,
        }
        slowed = station.settings.motion.slowed(**limits)
        return replace(scene, settings=slowed)

    def _usual_place(self) -> Array:
        zone = self.station.settings.tasks.handoff.zone
        return self.station.world.base_from_table.apply(np.mean([zone.x, zone.y, zone.z], axis=1))

    def _beside(self, leader: Pose) -> Array:
        """Gives the joint angles that hold the object at the offset from a leader's pose, with
        the hand down and the wrist free to turn."""
        arm, in_tool = self.station.held.arm, self.station.held.in_tool.pose
        rotation = arm.kinematics.forward(arm.ready).rotation
        tool = Pose(rotation, leader.position + self.offset - rotation @ in_tool.position)
        joints = arm.kinematics.inverse(tool, arm.ready, arm.ready)
        if joints is None:
            raise TaskError(
                Reason.UNREACHABLE, f"The arm cannot reach the offset from the {self.leader}."
            )
        return joints


def _side(arm: ArmModel) -> float:
    """Gives 1 for an arm that waits on the robot's left, and -1 for one on its right."""
    return float(np.copysign(1, arm.kinematics.forward(arm.ready).position[1]))
