"""What a task has to work with, and what it knows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping.templates import Grasp
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate, Rejection
from grasp_app.perception.free_space import SilhouetteFinder
from grasp_app.record.events import Listener, Message, Topic
from grasp_app.robot.arms import ArmModel
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.gripper import FINGER
from grasp_app.robot.interfaces import CameraName, Cameras
from grasp_app.settings import MotionSettings
from grasp_app.world.occupancy import Occupancy
from tasks.stream import CameraStream

_HEADROOM = 0.9  # A compliant arm overshoots the speed that it is sent at.
_FRAME_INTERVAL, _CAMERA_PATIENCE = 0.05, 3.0  # s
_TORN = 0.1  # The share of a picture that may differ from the frame before.
_SIGMAS = 1.5  # By how many standard deviations of its position an obstacle is grown.


@dataclass(frozen=True, eq=False)
class Hold:
    """An object in a hand."""

    arm: ArmModel
    grasp: Grasp
    in_tool: Estimate
    set_down_at: Pose | None = None
    """Where the tool was when a surface last carried the object. Only there may the hand open."""

    @property
    def box(self) -> Box:
        return replace(self.in_tool.box, name=f"held {self.in_tool.name}")


@dataclass(eq=False)
class Station:
    controller: MotionController
    cameras: Cameras
    calibration: Calibration
    detector: Detector
    operator_agrees: Callable[[str], bool]
    """Asks before the robot moves near a person."""
    emit: Listener
    finder: SilhouetteFinder
    occupancy: Occupancy
    may_move: bool = True
    """False in a dry run."""

    objects: list[Estimate] = field(default_factory=list)
    """In the base frame. What a hand holds is not among them."""
    clutter: list[Box] = field(default_factory=list)
    """All the space over the table that is no known object, and has not been seen to be free."""
    rejections: list[Rejection] = field(default_factory=list)
    seen_at: float = -np.inf
    """When the table was last looked at closely."""
    watched_at: float = -np.inf
    """When the last picture was taken that has been searched for people."""
    disturbed_at: float = -np.inf
    """When something other than the robot last stopped moving over the table."""
    excused: float = 0.0
    """Seconds so far that count against no state's time limit."""
    person: list[Box] = field(default_factory=list)
    """Where someone's hand and arm may be."""
    near_person: bool = False
    """Makes every motion slow and gentle, whether or not anyone is in view at the moment."""
    hold: Hold | None = None
    closings: int = 0

    @property
    def held(self) -> Hold:
        if self.hold is None:
            raise TaskError(Reason.DROPPED, "The hand is empty.")
        return self.hold

    @property
    def _gentle_motion(self) -> MotionSettings:
        limits, motion = self.controller.settings.tasks.handoff, self.controller.settings.motion
        return motion.slowed(
            tool_speed=_HEADROOM * limits.tool_speed,
            collision_force=limits.max_force,
            joint_speed_ratio=0.3,
        )

    def now(self) -> float:
        return self.controller.clock.now()

    def tell(self, topic: Topic, **data: object) -> None:
        self.emit(Message(self.now(), topic, data))

    def note(self, text: str) -> None:
        """For a person."""
        self.tell("notes", text=text)

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For waiting and looking that have limits of their own, and that no task can foresee."""

        def excuse() -> None:
            self.excused = before + self.now() - began

        before, began = self.excused, self.now()
        self.controller.executor.watchers.insert(0, excuse)
        try:
            yield
        finally:
            self.controller.executor.watchers.remove(excuse)

    def comes_true(self, condition: Callable[[], object], patience: float) -> bool:
        """Waits for so many seconds at most."""
        deadline = self.now() + patience
        while not condition():
            if self.now() > deadline:
                return False
            self.controller.executor.tick()
        return True

    def wait_for(
        self, condition: Callable[[], object], patience: float, failure: TaskError
    ) -> None:
        if not self.comes_true(condition, patience):
            raise failure

    def picture(self, camera: CameraName) -> Frame:
        """One that was taken after this call, and that the frame before it bears out."""
        self.controller.executor.guard.wait_until_clear()
        stream, asked = CameraStream(self.cameras, self.controller.clock, camera), self.now()
        frames: list[Frame] = []

        def has_arrived() -> bool:
            if not (frame := stream.poll(_FRAME_INTERVAL)):
                return False
            frames.append(frame)
            return len(frames) > 1 and frame.time >= asked and _are_alike(*frames[-2:])

        stalled = TaskError(Reason.STOPPED, f"The {camera} camera gives no new, steady pictures.")
        self.wait_for(has_arrived, _CAMERA_PATIENCE, stalled)
        return frames[-1]

    def body(self, time: float | None = None, without: ArmModel | None = None) -> list[Box]:
        """The arms and what they hold, now or a moment ago."""
        controller, boxes = self.controller, []
        for arm in controller.arms.values():
            if arm is not without:
                boxes += controller.boxes(arm, time)
                if self.hold and self.hold.arm is arm:
                    boxes.append(self.hold.box.moved(controller.tool(arm, time)))
        return boxes

    def fingers(self, arm: ArmModel) -> list[Box]:
        return self.controller.boxes(arm)[-2 * len(FINGER) :]

    def base_from_wrist_camera(self, arm: ArmModel) -> Pose:
        hand = self.controller.tool(arm) @ arm.gripper.hand_from_tool.inverse()
        return hand @ self.calibration.hand_from_camera(arm.name)

    def update(self, old: Estimate, new: Estimate | None) -> None:
        """Replaces what is known of an object, or forgets it."""
        self.objects = [other for other in self.objects if other is not old] + (
            [new] if new else []
        )

    def surroundings(
        self, arm: ArmModel, touching: Estimate | None = None, without: Estimate | None = None
    ) -> PlanningScene:
        """For moves among the objects. The gripper may touch one, and another may be left out."""
        boxes = {thing: _obstacle(thing) for thing in self.objects if thing is not without}
        around = self.controller.surroundings(arm, [*boxes.values(), *self.person], self.seen_at)
        around = around.with_unknown(self.clutter)
        if self.near_person:
            around = replace(around, settings=self._gentle_motion)
        held = self.hold.box if self.hold and self.hold.arm is arm else None
        return replace(around, held=held, target=boxes.get(touching) if touching else None)

    def hopeful(self, arm: ArmModel, without: Estimate | None = None) -> PlanningScene:
        """As if the table held only the known objects. The gate passes no motion on that alone."""
        return self.surroundings(arm, without=without).with_unknown(())

    def overhead(self, arm: ArmModel) -> PlanningScene:
        """For crossing the table."""
        return self.surroundings(arm).adding(self.controller.low_space)


def _are_alike(first: Frame, second: Frame) -> bool:
    a, b = (frame.binned(8).image.mean(axis=2) + 20 for frame in (first, second))
    return bool((np.abs(a / b - 1) > 0.1).mean() < _TORN)


def _obstacle(thing: Estimate) -> Box:
    errors = np.array([thing.error_along(axis) for axis in thing.pose.rotation.T])
    return thing.box.grown(_SIGMAS * errors)
