"""Getting a real Baxter ready: its links in order, the operator's word, and the arms in place."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from grasp_app.app.backends import Lab
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import read_image, write_image
from grasp_app.drivers.baxter.robot import Baxter
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.files.folders import data_folder
from grasp_app.geometry import Pose, X, Y, Z, unit
from grasp_app.motion.controller import MotionController
from grasp_app.motion.moveit import MoveItPlanner
from grasp_app.motion.planner import Planner
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.calibration import Calibration
from grasp_app.settings import ARMS, ForceFrame

_STOWING_SPEED = 0.1
_PUSHES = (Z, "up"), (X, "away from the robot's chest"), (Y, "to the robot's left")
_MIN_PUSH = 6.0  # N: more than the force drifts by.
_MIN_AGREEMENT = 0.7  # The mean cosine between the pushes and what was felt.


def links(robot: Baxter) -> dict[str, Callable[[], object]]:
    """Each needs those before it, and raises InputError with its fix."""

    def state() -> None:
        robot.ask("check_state")
        robot.restart_clock()

    def cameras() -> None:
        robot.cameras.open()
        for camera in ("waist", *ARMS):
            robot.capture(camera)

    chain: dict[str, Callable[[], object]] = {
        "master": robot.connect,
        "clocks": lambda: robot.ask("check_clocks"),
        "robot state": state,
        "grippers": lambda: robot.ask("check_grippers"),
        "cameras": cameras,
        "MoveIt": lambda: robot.ask("check_moveit"),
    }
    if robot.settings.planner != "moveit":
        del chain["MoveIt"]
    return chain


@contextmanager
def connected(lab: Lab, skipping: tuple[str, ...] = ()) -> Iterator[Baxter]:
    """It cannot move yet."""
    with closing(Baxter(lab.settings.baxter)) as robot:
        for name, check in links(robot).items():
            if name not in skipping:
                check()
        yield robot


def planner_for(robot: Baxter) -> Planner | None:
    return MoveItPlanner(robot.ask) if robot.settings.planner == "moveit" else None


def enable(lab: Lab, robot: Baxter, what: str) -> None:
    """With the operator's word. The arms then go slowly to their ready poses."""
    lab.refuse_unmeasured()
    for name in ARMS:
        if robot.state(name).gripping:
            raise InputError(
                f"The {name} gripper holds something, and would drop it. Take hold of it, and "
                "open the gripper: `rosrun baxter_examples gripper_keyboard.py`."
            )
    if not lab.agrees(f"{what} Is everyone clear of the arms, and the e-stop in your hand?"):
        raise TaskError(Reason.STOPPED, "The operator did not confirm, so nothing moved.")
    robot.ask("enable")
    robot.sleep(0.1)
    table = Pose.at((0, 0, lab.settings.workcell.table.height))
    controller = MotionController(robot, robot, lab.settings, table, planner_for(robot))
    for arm in controller.arms.values():
        if np.abs(controller.joints(arm) - arm.ready).max() > 0.02:
            around = controller.surroundings(arm, [controller.low_space], robot.now())
            if not around.is_free(controller.joints(arm)):
                raise TaskError(
                    Reason.NO_PLAN,
                    f"Where it is, {around.nearest(controller.joints(arm))}. Squeeze its cuff, lift it "
                    "clear, and start again.",
                )
            controller.travel(replace(around, opening=1.0), arm.ready, _STOWING_SPEED)
        controller.executor.set_gripper(arm.name, 1.0)
    robot.restart_clock()


def publish(robot: Baxter, base_from_camera: Pose, time: float, found: list[Estimate]) -> None:
    objects = [
        {
            "name": e.name,
            "size": e.known.size.tolist(),
            "box": e.pose.to_json(),
            **e.own_pose.to_json(),
        }
        for e in found
    ]
    camera = base_from_camera.to_json()
    robot.bridge.send("publish", time=robot.epoch + time, camera=camera, objects=objects)


def empty_table_file(lab: Lab) -> Path:
    return data_folder() / "empty_tables" / f"{lab.settings.baxter.serial}.png"


def photograph_empty_table(lab: Lab) -> Path:
    with connected(lab, skipping=("grippers", "MoveIt")) as robot:
        write_image(file := empty_table_file(lab), robot.capture("waist").image)
    return file


def empty_table(lab: Lab, lens: Intrinsics) -> Frame:
    file = empty_table_file(lab)
    if not file.is_file():
        raise InputError(
            "The robot cannot see unknown things without a picture of the empty table. Run "
            "`calibrate`, or `camera --empty-table`."
        )
    if (image := read_image(file)).shape[1::-1] != lens.size:
        raise InputError(f"{file} is from another camera. Run `camera --empty-table` again.")
    return Frame(image, lens)


def force_frame(lab: Lab, calibration: Calibration) -> ForceFrame:
    if frame := lab.settings.baxter.force_frame or calibration.force_frame:
        return frame
    raise InputError(
        "The robot does not know which way it feels forces. Run `calibrate`; or run `doctor`, and "
        "set the `baxter.force_frame` that it finds."
    )


def measure_force_frame(lab: Lab, robot: Baxter) -> ForceFrame:
    """Rethink does not document the frame or the sign of the force at the hand. With the hand
    pointing down, it takes pushes along all three axes to tell the possibilities apart."""
    merit = dict.fromkeys(robot.force_readings("left"), 0.0)
    for direction, words in _PUSHES:
        resting = robot.force_readings("left")
        lab.ask(f"Push the left hand (not its cuff) {words} with about 1 kg, and press Enter:")
        pushes = {frame: f - resting[frame] for frame, f in robot.force_readings("left").items()}
        lab.ask("Let go, and press Enter:")
        if np.linalg.norm(pushes["base"]) < _MIN_PUSH:
            raise InputError("The robot felt no push. Enable it, and keep pushing until Enter.")
        for frame, push in pushes.items():
            merit[frame] += float(unit(push) @ direction) / len(_PUSHES)
    if merit[best := max(merit, key=merit.__getitem__)] < _MIN_AGREEMENT:
        raise InputError("The robot felt the pushes in no direction that fits. Try again.")
    return best
