"""What tests of every tier share."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import strategies

from grasp_app.app.run import Run
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.files.documents import PoseSection
from grasp_app.geometry import Pose, random_error, random_rotation
from grasp_app.grasping.layouts import Home, Layout
from grasp_app.grasping.spots import Table
from grasp_app.motion.controller import MotionController
from grasp_app.objects.raster import draw
from grasp_app.record.events import Message
from grasp_app.robot.calibration import ArmCalibration, CalibratedRobot, Calibration, Lens
from sim.scene import Scene

ROOT = Path(__file__).parents[1]
VERSION_1 = ROOT / "tests/version1"
"""The first release stored these files."""
generators = strategies.integers(0, 2**32).map(np.random.default_rng)


def random_pose(rng, spread=1.0):
    return Pose(random_rotation(rng), rng.uniform(-spread, spread, 3))


def rough_calibration(setup, error=0.003, offsets=True):
    """The rig's truth, with the waist camera off by 3 mm and 0.3°. Far quicker than calibrating."""
    rig = setup.rig
    wrong = random_error(np.random.default_rng(0), error, error * 100 * np.radians(1))
    arms = {
        arm: ArmCalibration(
            hand_from_camera=PoseSection.of(rig.cameras[arm].mount),
            joint_offsets=(rig.joint_offsets[arm] * offsets).tolist(),
        )
        for arm in setup.settings.robot.arms
    }
    return Calibration(
        format_version=1,
        source="mujoco",
        base_from_camera=PoseSection.of(rig.cameras["waist"].mount @ wrong),
        intrinsics=Lens.of(rig.cameras["waist"].reported_lens),
        arms=arms,
        base_from_table=PoseSection.of(rig.base_from_table),
    )


def scene_of(*objects, **more):
    return Scene.model_validate({"objects": objects, **more})


def state_names(result):
    return [state["name"] for state in result.states]


def truth_of(result, name):
    entry = next(entry for entry in result.truth if entry["name"] == name)
    return (
        Pose.from_quaternion(**entry["start"]),
        Pose.from_quaternion(**entry["end"]),
        entry["max_lift"],
    )


class Heard(list):
    """A listener that keeps the messages."""

    def __call__(self, event):
        if isinstance(event, Message):
            self.append(event)

    def on(self, topic):
        return [message for message in self if message.topic == topic]


LENS, WIDE_LENS = Intrinsics.ideal(640, 480, 600), Intrinsics.ideal(640, 480, 457)


def photograph(things, time=0.0, size=1.0, lens=LENS):
    """Draws (object, pose) pairs over a mottled wall."""
    mottle = np.random.default_rng(0).integers(90, 150, (12, 16, 3), np.uint8)
    image = cv2.resize(mottle, lens.size, interpolation=cv2.INTER_CUBIC)
    depth = np.full(image.shape[:2], np.inf, np.float32)
    for known, pose in things:
        drawing = draw(known.mesh.scaled(size), pose, lens)
        nearer = drawing.depth < depth
        image[nearer], depth[nearer] = drawing.colours()[nearer], drawing.depth[nearer]
    return Frame(cv2.GaussianBlur(image, (0, 0), 0.7), lens, time, np.nan_to_num(depth, posinf=0))


def world_of(setup, request, seed=0, scene=None):
    return setup.scenario(Run(setup, request, seed, scene)).world


def unseeing_controller(robot, setup, calibration, table_error=0.0):
    """Gives a controller that takes the table to be clear, and `table_error` too high."""
    table = setup.rig.base_from_table.shifted((0, 0, table_error))
    controller = MotionController(CalibratedRobot(robot, calibration), robot, setup.settings, table)
    controller.world.declare_clear(robot.now())
    return controller


def table_of(settings):
    """Gives the planner's table, as the settings describe it."""
    workcell, space = settings.workcell, settings.calibration.grasping_space
    base_from_table = Pose.at((0, 0, workcell.table.height))
    return Table(workcell, base_from_table, workcell.camera.base_from_camera, WIDE_LENS, space)


MARKUP = "</script><img src=x onerror=\"document.title='ran'\">"


def layout_of(*homes):
    return Layout(objects=[Home(name=name, xy=xy, yaw_deg=yaw) for name, xy, yaw in homes])


def long(*arguments):
    """Leaves one case of a test to `make test-long`."""
    return pytest.param(*arguments, marks=pytest.mark.long)
