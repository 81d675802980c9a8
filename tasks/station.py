"""What a task has to work with: the arms, the cameras, the detector and the world state."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.free_space import SilhouetteFinder
from grasp_app.perception.plug_in import Examiner
from grasp_app.record.events import Listener, Message, Topic
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.interfaces import CameraName, Cameras, T
from grasp_app.robot.model import ArmModel
from grasp_app.world.obstacles import as_obstacle
from grasp_app.world.state import Hold
from tasks.stream import CameraStream

_HEADROOM = 0.9  # Of a speed limit. A compliant arm overshoots the speed that it is sent at.
_GENTLE_JOINTS = 0.3  # The share of their top speed at which joints move beside a person.
_FRAME_INTERVAL = 0.03  # s between requests for a frame, of which cameras give about 30 a second.
CAMERA_PATIENCE = 3.0
"""After this many seconds without a picture, a camera counts as stopped."""
ROBOT_SLACK = 0.025
"""The robot may show this many metres from its boxes, in a picture that is taken as it moves."""
_SIZE_DOUBT = 0.2  # Of its size, by which a mouse or a stapler may reach past each end of its box.
_TORN = 0.1  # The share of a picture that may differ from the frame before.


class Station:
    """Skills read `world`, report what they see and do to it, and move through `controller`."""

    def __init__(
        self,
        controller: MotionController,
        cameras: Cameras,
        calibration: Calibration,
        detector: Examiner,
        empty_table: Frame | None,
        operator_agrees: Callable[[str], bool],
        emit: Listener,
        grasp_source: GraspSource = template_grasps,
        may_move: bool = True,
    ) -> None:
        self.controller, self.cameras, self.calibration = controller, cameras, calibration
        self.world, self.arms = controller.world, controller.arms
        self.settings, self.executor = controller.settings, controller.executor
        self.readings, self.compute = controller.readings, controller.executor.compute
        self.detector, self.grasp_source, self.emit = detector, grasp_source, emit
        self.base_from_camera = calibration.base_from_camera.pose
        self.finder = SilhouetteFinder(empty_table, self.base_from_camera, self.world.table)
        self.operator_agrees = operator_agrees
        """This asks the operator a question, before the robot moves near a person."""
        self.may_move = may_move
        """This is False in a dry run."""
        self.closings = 0
        """The gripper has closed on something this many times."""
        self._lenses: dict[CameraName, Intrinsics] = {}
        self.excused = 0.0
        """So many seconds so far count against no state's time limit."""

    @property
    def objects(self) -> tuple[Estimate, ...]:
        """The known objects on the table, in the base frame."""
        return self.world.objects

    @property
    def hold(self) -> Hold | None:
        """What a hand holds, if anything."""
        return self.world.hold

    @property
    def held(self) -> Hold:
        """What a hand holds. It raises TaskError if the hands are empty."""
        if self.hold is None:
            raise TaskError(Reason.DROPPED, "The hand is empty.")
        return self.hold

    def now(self) -> float:
        """Gives the seconds since the run began, on the backend's clock."""
        return self.controller.clock.now()

    def note(self, text: str) -> None:
        """Says something to the operator, and puts it in the log."""
        self.publish("notes", text=text)

    def publish(self, topic: Topic, **data: object) -> None:
        self.emit(Message(self.now(), topic, data))

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """Stops the state's time limit, for waiting and looking that no task can foresee."""

        def excuse() -> None:
            self.excused = before + self.now() - began

        before, began = self.excused, self.now()
        self.executor.watchers.insert(0, excuse)
        try:
            yield
        finally:
            self.executor.watchers.remove(excuse)

    def comes_true(self, condition: Callable[[], T | None], patience: float) -> T | None:
        """Waits until a function gives something true, and gives that; or None after `patience`
        seconds."""
        deadline = self.now() + patience
        while not (found := condition()):
            if self.now() > deadline:
                return None
            self.executor.tick()
        return found

    def wait_for(self, condition: Callable[[], T | None], patience: float, failure: TaskError) -> T:
        """Waits as `comes_true` does, and raises `failure` if the time runs out."""
        if not (found := self.comes_true(condition, patience)):
            raise failure
        return found

    def picture(self, camera: CameraName) -> Frame:
        """Gives a picture that was taken after this call, and that the one before it bears out."""
        self.executor.come_to_rest(camera)
        self.executor.guard.wait_until_clear()
        stream, asked = CameraStream(self.cameras, self.controller.clock, camera), self.now()
        frames: list[Frame] = []

        def has_arrived() -> bool:
            if not (frame := stream.poll(_FRAME_INTERVAL)):
                return False
            frames.append(frame)
            return len(frames) > 1 and frame.time >= asked and _are_alike(*frames[-2:])

        stalled = TaskError(Reason.STOPPED, f"The {camera} camera gives no new, steady pictures.")
        self.wait_for(has_arrived, CAMERA_PATIENCE, stalled)
        self._lenses[camera] = frames[-1].intrinsics
        return frames[-1]

    def lens(self, camera: CameraName) -> Intrinsics:
        return self._lenses.get(camera) or self.picture(camera).intrinsics

    def sees_person(self) -> bool:
        """Says whether a new picture from the waist shows a hand or an arm over the table."""
        frame, robot = self.picture("waist"), [box.grown(ROBOT_SLACK) for box in self.body()]
        return self.compute(
            "carve", lambda: self.finder.shows_person(frame, self.base_from_camera, robot)
        )

    def body(self, time: float | None = None, without: ArmModel | None = None) -> list[Box]:
        """Gives the boxes of the arms and what they hold, now or a moment ago."""
        boxes = []
        for arm in self.arms.values():
            if arm is not without:
                boxes += self.controller.boxes(arm, time)
                if self.hold and self.hold.arm is arm:
                    box = self.hold.box.moved(self.controller.tool(arm, time))
                    doubt = _SIZE_DOUBT * bool(self.hold.in_tool.known.spec.kind)
                    boxes.append(box.grown(doubt * box.size))
        return boxes

    def arms_by_nearness(self, spot: Array) -> list[ArmModel]:
        """Gives the arms, first the one whose shoulder is nearest to a point."""
        return sorted(self.arms.values(), key=lambda arm: math.dist(arm.kinematics.shoulder, spot))

    def fingers(self, arm: ArmModel) -> list[Box]:
        return self.controller.boxes(arm)[len(arm.rigid_parts) :]

    def base_from_wrist_camera(self, arm: ArmModel) -> Pose:
        """Gives the pose of a wrist's camera, once the arm is at rest."""
        self.executor.come_to_rest(arm.name)
        hand = arm.hand_pose(self.readings.state(arm.name).joints)
        return hand @ self.calibration.hand_from_camera(arm)

    def scene(
        self,
        arm: ArmModel,
        touching: Estimate | None = None,
        objects: Sequence[Estimate] | None = None,
    ) -> PlanningScene:
        """Gives the scene for moves among the objects, of which the gripper may touch one.

        To plan, other `objects` can be imagined in place of the known ones.
        """
        scene, limits = self.controller.scene(arm, objects), self.settings.tasks.handoff
        if self.world.expects_person:
            speed = _HEADROOM * limits.tool_speed
            gentle = scene.settings.slowed(tool_speed=speed, joint_speed_ratio=_GENTLE_JOINTS)
            scene = replace(scene, settings=gentle)
        return replace(scene, target=as_obstacle(touching) if touching else None)

    def scenes(self, objects: Sequence[Estimate]) -> list[PlanningScene]:
        """Gives a scene for each arm, with these objects in place of the known ones."""
        return [self.scene(arm, objects=objects) for arm in self.arms.values()]

    def overhead(self, arm: ArmModel) -> PlanningScene:
        """Gives the scene for crossing the table, above the travel height."""
        return self.scene(arm).adding(self.world.low_space)

    def is_high(self, arm: ArmModel, low_space: Box | None = None) -> bool:
        """Says whether an arm, with what it holds, is above a low space or the travel height."""
        scene = replace(self.scene(arm), obstacles=[low_space or self.world.low_space])
        return scene.is_free(self.controller.joints(arm))


def _are_alike(first: Frame, second: Frame) -> bool:
    a, b = (frame.binned(8).image.mean(axis=2) + 20 for frame in (first, second))
    return bool((np.abs(a / b - 1) > 0.1).mean() < _TORN)
