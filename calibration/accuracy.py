"""What an error in the calibration means where the robot grasps."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from calibration.whole_robot import Problem
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, unit
from grasp_app.grasping.templates import grasps_of
from grasp_app.objects.catalogue import ycb_objects
from grasp_app.robot.arms import arm_models
from grasp_app.robot.gripper import Gripper
from grasp_app.settings import ARMS, Arm, Settings

_DRAWS = 600
_HAND_DOWN = (0, np.pi, 0)


class GraspingSpace:
    """A grid of points over the table, and the joints that put each hand's fingertips there."""

    def __init__(self, settings: Settings) -> None:
        space, floor = settings.calibration.grasping_space, settings.workcell.table.height
        grid = product(
            np.linspace(*space.x, 3), np.linspace(*space.y, 3), floor + np.array(space.z)
        )
        self.points = np.array(list(grid))
        self._arms = arm_models(settings.robot)
        self._joints: dict[Arm, dict[int, Array]] = {}
        for name, arm in self._arms.items():
            answers = (
                arm.kinematics.inverse(Pose.at(point, _HAND_DOWN), arm.ready)
                for point in self.points
            )
            self._joints[name] = {
                i: joints for i, joints in enumerate(answers) if joints is not None
            }

    def worst_miss(self, aimed_at: Array, offset_errors: Mapping[Arm, Array]) -> float:
        """How far the fingertips land from each point, when sent to `aimed_at` instead, by an arm
        whose joints stand further than it believes by `offset_errors`."""
        worst = 0.0
        for name, reached in self._joints.items():
            rows = list(reached)
            tips = self._arms[name].kinematics.tips(
                np.array(list(reached.values())) + offset_errors[name]
            )
            landed = tips[:, :, 3] + aimed_at[rows] - self.points[rows]
            worst = max(worst, float(np.linalg.norm(landed - self.points[rows], axis=1).max()))
        return worst

    def as_seen(
        self, true_camera: Pose, true_lens: Intrinsics, camera: Pose, lens: Intrinsics
    ) -> Array:
        """Where the robot believes each point to be, given its exact pixel and distance."""
        points = true_camera.inverse().apply(self.points)
        rays = unit(lens.rays(true_lens.project(points)))
        seen = np.where(
            true_lens.sees(points)[:, None], rays * np.linalg.norm(points, axis=1)[:, None], points
        )
        return camera.apply(seen)


def error_interval(problem: Problem, settings: Settings) -> tuple[float, float]:
    """The worst miss in the grasping space: its median, and what it is under 95 times in 100.

    Each draw is a robot that could have given these samples, with its own joints' offsets, lenses
    and waist picture.
    """
    rng, space, posterior = np.random.default_rng(0), GraspingSpace(settings), problem.fit.posterior
    believed, believed_lens = problem.geometry(posterior.mean), problem.waist.observation.lens
    misses = []
    for unknowns, (camera_from_board, lens) in zip(
        posterior.draws(_DRAWS, rng), problem.waist.draws(_DRAWS, rng), strict=True
    ):
        true = problem.geometry(unknowns, camera_from_board)
        aimed_at = space.as_seen(
            true.base_from_camera, lens, believed.base_from_camera, believed_lens
        )
        misses.append(
            space.worst_miss(
                aimed_at, {a: true.joint_offsets[a] - believed.joint_offsets[a] for a in ARMS}
            )
        )
    middle, high = np.quantile(misses, [0.5, 0.95]).tolist()
    return middle, high


def tightest_clearance(settings: Settings) -> float:
    """Of the object whose first grasp has the least room, in the hand that suits it best."""
    grippers = [Gripper.of(settings.robot, arm) for arm in ARMS]
    usual = [grasps_of(known)[0] for known in ycb_objects().values()]
    rooms = [
        max((g.clearance(hand) for hand in grippers if g.fits(hand)), default=np.inf) for g in usual
    ]
    return float(min(*rooms, 0.02))
