"""Takes an object from a person's hand, and puts it down."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import GRAVITY, Pose
from grasp_app.grasping.candidates import Candidate
from grasp_app.grasping.from_hand import SWAY, Taking, plan_taking, put_down_poses
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.model import ArmModel
from tasks.machine import DONE, Task, state
from tasks.session import Session
from tasks.skills import finding, hand, look, meet, pick, place, space
from tasks.skills.goals import clear_spots
from tasks.skills.watch import Watcher

_RATE = 15  # Poses a second: enough for an object that is held still.
_ZONE_SLACK = 0.04  # m outside the zone that still counts, since a person cannot see it.
_LET_GO_TIME = 0.6  # s with no hand seen on the object: several searches in a row.
_ROOM = 0.15  # m about a spot, for an object that is put down in any pose.
_HAND_ROOM = 0.12  # m about the zone, through which the robot's hand may come.
_SIGHT_WIDTH = 0.03  # m: the arm keeps out of a beam this wide, from the camera to the object.
_TURNED = np.radians(15)  # An offer that has turned by less has the same grasps.
_YIELD = 0.8  # The share of the allowed force at which it gives way.


class Handoff(Task):
    RETRIED = Task.RETRIED | {Reason.NO_GRASP}  # People move; it plans again.

    watcher: Watcher
    offered: Estimate
    taking: Taking | None = None

    def __init__(self, station: Session, name: str) -> None:
        super().__init__(station, name)
        self._tried: list[Candidate] = []
        self._watching, self._person = ExitStack(), station.world.people
        # A bottle must be put down from above, so a hand on its top may leave no grasp at all.
        self._requests = [
            f"turn the {name}, so that its free end points at the robot and up",
            f"hold the {name} by its bottom, and point its top at the robot",
        ]

    @state("wait", timeout=np.inf)
    def prepare(self) -> str:
        """Looks at the table while nobody is over it."""
        meet.ask_operator(
            self.station,
            f"Keep out of the camera's view until asked. Take the {self.name} from a hand?",
        )
        look.survey(self.station)
        zone = self.station.settings.tasks.handoff.zone
        box = Box.around("handoff zone", np.transpose([zone.x, zone.y, zone.z]))
        space.look_into(
            self.station, box.moved(self.station.world.base_from_table).grown(_HAND_ROOM)
        )
        self.station.world.expect_person()
        self._spots = clear_spots(self.station, _ROOM)[:3]
        self.watcher = Watcher(self.station, find_object(self.name), _RATE)
        self._watching.enter_context(self.watcher.running())
        return "wait"

    @state("plan", timeout=np.inf)
    def wait(self) -> str:
        self.station.note(
            f"hold the {self.name} still over the table by one end, with your hand in view"
        )
        nobody = TaskError(
            Reason.NOT_DETECTED,
            f"Nobody held a {self.name} still in the handoff zone, with their hand in view.",
        )
        self.offered = meet.wait_for(
            self.station, self._offer, self.failures[-1] if self.failures else nobody
        )
        return "plan"

    @state("reach", timeout=20, on_error="back_off")
    def plan(self) -> str:
        station, controller = self.station, self.station.controller
        self.watcher.keep_hands(True)
        scenes = [station.scene(arm) for arm in controller.arms.values()]
        hands = self.watcher.hands
        camera = station.base_from_camera
        self.taking = taking = controller.executor.compute(
            "plan",
            lambda: plan_taking(
                self.offered,
                hands,
                scenes,
                self._spots,
                station.world.low_space,
                camera,
                self._tried,
                pick.reporter(station, self.offered),
                station.grasp_source,
            ),
        )
        self._tried.append(taking.candidate)
        pick.reporter(station, self.offered)(taking.candidate, "")
        station.note(f"{taking.candidate.arm.name} arm, {taking.candidate.grasp.name} grasp")
        return "reach"

    @state("approach", timeout=60, on_error="back_off")
    def reach(self) -> str:
        assert self.taking
        station, arm = self.station, self.taking.candidate.arm
        scene = station.scene(arm).adding(self.offered.box.grown(SWAY))
        eye = station.base_from_camera.position
        in_sight = scene.adding(
            Box.between("camera's view", eye, self.offered.pose.position, _SIGHT_WIDTH)
        )
        scene = in_sight if in_sight.is_free(self.taking.waiting) else scene
        if station.controller.travel(
            scene, self.taking.waiting, until=lambda *_: self._must_stop(arm)
        ):
            raise TaskError(
                Reason.TARGET_LOST, f"The {self.name} or the person moved, or was hidden."
            )
        return "approach"

    @state("grasp", timeout=20, on_error="back_off")
    def approach(self) -> str:
        assert self.taking
        station, arm, grasp = self.station, self.taking.candidate.arm, self.taking.candidate.grasp
        by_waist, bias = replace(self.offered, pose=self.watcher.predict()[0]), Pose()
        by_wrist = look.from_wrist(station, arm, by_waist)
        # Two lines of sight fix the distance.
        if by_wrist and not look.has_moved(by_waist, by_wrist):
            both = by_waist.corrected(
                np.eye(6), by_waist.pose.step_to(by_wrist.pose), by_wrist.covariance
            )
            bias = Pose.at(both.pose.position - by_waist.pose.position)
        self.offered = replace(
            self.offered, pose=meet.close_in(station, self.watcher, arm, grasp, self.offered, bias)
        )
        return "grasp"

    @state("await_release", timeout=10, on_error="back_off")
    def grasp(self) -> str:
        assert self.taking
        station, arm, offered = self.station, self.taking.candidate.arm, self.offered
        self._empty_force = station.executor.force(arm.name)
        self.watcher.in_hand = lambda: (
            station.hold.in_tool.moved(station.controller.tool(arm)) if station.hold else offered
        )
        grasp = self.taking.candidate.grasp
        try:
            pick.close(station, arm, grasp, offered)
        except TaskError as error:
            # The person lets go of what they feel gripped, so only a sure miss may open the hand.
            is_sure = (
                error.reason is not Reason.GRASP_MISSED or station.readings.state(arm.name).gripping
            )
            if is_sure or hand.is_empty(station, arm, grasp):
                raise
            raise TaskError(
                Reason.STOPPED, f"The {arm.name} gripper's readings are wrong."
            ) from error
        # Fingers that stop at the planned width pinch nobody. The object must not swing.
        if station.held.grasp.width == grasp.width:
            station.executor.set_gripper(arm.name, 0.0, arm.gripper.spec.most_squeeze)
        return "await_release"

    @state("put_down", timeout=np.inf, on_error="back_off")
    def await_release(self) -> str:
        """Holds still until the person has let go and left. If they pull, it lets go instead."""
        station, arm = self.station, self.station.held.arm
        self.watcher.keep_hands(False)
        station.note("let go, and take your hand away")

        weight = GRAVITY * self.offered.known.spec.mass

        def has_let_go() -> bool:
            push = station.executor.force(arm.name) - self._empty_force
            is_touched = station.now() - self.watcher.touched_at < _LET_GO_TIME
            if (
                is_touched
                and np.linalg.norm(push) > _YIELD * station.settings.tasks.handoff.max_force
            ):
                station.world.let_go()  # Someone has it, so it will not fall.
                raise TaskError(Reason.TARGET_LOST, f"The person pulled the {self.name} back.")
            # The force drifts by as much as a light object weighs.
            is_borne = not is_touched and bool(push[2] < -weight / 2)
            return self.watcher.is_fresh and (is_borne or meet.is_alone(station, self.watcher))

        # If it cannot tell, it neither moves nor opens.
        unsure = TaskError(
            Reason.TIMEOUT,
            f"The person has not let go of the {self.name}; the robot still holds it.",
        )
        meet.wait_for(station, has_let_go, unsure)
        return "put_down"

    @state(DONE, timeout=180)
    def put_down(self) -> str:
        station = self.station
        meet.wait_until_alone(station, self.watcher)
        self._watching.close()
        finding.in_hand(station)
        look.survey(station)  # They may have changed the table.
        place.put_down(
            station,
            lambda hold: put_down_poses(hold.in_tool, hold.in_tool.pose, self._spots),
            tolerance=None,  # Anywhere will do.
        )
        return DONE

    @state("wait", timeout=90)
    def back_off(self) -> str:
        if self.station.hold:
            raise self.failures[-1]
        self.watcher.in_hand = None
        self.watcher.keep_hands(False)
        if self.taking:
            arm = self.taking.candidate.arm
            hand.open_fully(self.station, arm)
            if (
                self.station.controller.tool(arm).distance_to(self.offered.pose)
                < self.offered.known.radius + 0.06
            ):
                meet.back_off(self.station, arm, self.taking.candidate.grasp)
            # The arm itself may hide the object, or be in the way of turning it.
            if not self.watcher.is_fresh or self.failures[-1].reason is Reason.NO_GRASP:
                scene = self.station.scene(arm).adding(self.offered.box)
                self.station.controller.travel(scene, arm.ready)
        if self.failures[-1].reason is Reason.NO_GRASP and self._requests:
            self._await_turn(self._requests.pop(0), self.failures.pop())  # It was no attempt.
        self.give_up_if_spent()
        self.station.executor.wait(1.0)
        return "wait"

    def _await_turn(self, request: str, no_grasp: TaskError) -> None:
        self.station.note(request)

        def has_turned() -> bool:
            seen = self.watcher.steady()
            return seen is not None and seen.pose.angle_to(self.offered.pose) > _TURNED

        meet.wait_for(self.station, has_turned, no_grasp)
        self._tried = []

    def _offer(self) -> Estimate | None:
        zone, estimate = self.station.settings.tasks.handoff.zone, self.watcher.steady()
        if estimate is None or not self.watcher.hands:
            return None
        low, high = np.transpose([zone.x, zone.y, zone.z])
        place_ = (self.station.world.base_from_table.inverse() @ estimate.pose).position
        return (
            estimate
            if ((low - _ZONE_SLACK < place_) & (place_ < high + _ZONE_SLACK)).all()
            else None
        )

    def _must_stop(self, arm: ArmModel) -> bool:
        """Says whether the object or the person has left where the path was planned around."""
        if not self.watcher.is_fresh:
            return True
        has_moved = self.watcher.predict()[0].distance_to(self.offered.pose) > meet.MOVED
        is_new, self._person = (
            self.station.world.people is not self._person,
            self.station.world.people,
        )
        return has_moved or (is_new and meet.is_in_the_way(self.station, arm))
