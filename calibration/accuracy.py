"""What an error in the calibration means where the robot grasps."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from calibration.whole_robot import Problem
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, unit
from grasp_app.grasping.templates import grasps_of
from grasp_app.objects.catalogue import ycb_objects
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings
from grasp_app.settings.robot import Arm

_DRAWS = 600  # Enough to fix the 95th percentile within a few percent.


class GraspingSpace:
    """A grid of points over the table, and the joints that put each hand's fingertips there."""

    def __init__(self, settings: Settings) -> None:
        space, floor = settings.calibration.grasping_space, settings.workcell.table.height
        grid = product(
            np.linspace(*space.x, 3), np.linspace(*space.y, 3), floor + np.array(space.z)
        )
        self.points = np.array(list(grid))
        self._arms = robot_model(settings.robot).arms
        self._joints: dict[Arm, dict[int, Array]] = {}
        for name, arm in self._arms.items():
            down = arm.kinematics.forward(arm.ready).rotation
            answers = (arm.kinematics.inverse(Pose(down, p), arm.ready) for p in self.points)
            self._joints[name] = {
                i: joints for i, joints in enumerate(answers) if joints is not None
            }

    def worst_miss(self, aimed_at: Array, offset_errors: Mapping[Arm, Array]) -> float:
        """Gives the worst miss of any point by fingertips that are sent to `aimed_at` instead, on
        an arm whose joints stand further than it believes by `offset_errors`."""
        worst = 0.0
        for name, reached in self._joints.items():
            if not reached:
                continue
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
        """Gives where the robot believes each point to be, given its exact pixel and distance."""
        points = true_camera.inverse().apply(self.points)
        rays = unit(lens.rays(true_lens.project(points)))
        seen = np.where(
            true_lens.sees(points)[:, None], rays * np.linalg.norm(points, axis=1)[:, None], points
        )
        return camera.apply(seen)


def error_interval(problem: Problem, settings: Settings) -> tuple[float, float]:
    """Gives the median and the 95th percentile of the worst miss in the grasping space.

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
                aimed_at, {a: q - believed.joint_offsets[a] for a, q in true.joint_offsets.items()}
            )
        )
    middle, high = np.quantile(misses, [0.5, 0.95]).tolist()
    return middle, high


def tightest_clearance(settings: Settings) -> float:
    """Gives the room beside the fingers in the tightest of the built-in objects' first grasps."""
    hands = [arm.gripper for arm in robot_model(settings.robot).arms.values()]
    rooms = []
    for known in ycb_objects().values():
        first = [(grasp, hand) for hand in hands for grasp in grasps_of(known, hand.spec)[:1]]
        rooms.append(max((g.clearance(h) for g, h in first if g.fits(h)), default=np.inf))
    return float(min(*rooms, 0.02))
