"""Solves for the waist camera, the wrist cameras, the joints' offsets and the table, together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from calibration import closed_form
from calibration.adjustment import Model, View, adjust
from calibration.board import Corners
from calibration.movement import movement_complaint
from calibration.observation import Observation
from calibration.samples import Sample, Samples
from calibration.sightings import MIN_VIEWS
from calibration.waist import WaistPictures
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings
from grasp_app.settings.robot import Arm

# The unknowns are the board's pose, and then for each arm its camera's mount and its offsets.
_BOARD = slice(0, 6)
_BOARD_PRIOR = [10.0] * 6  # So wide that it says nothing.
_MOUNT_PRIOR = [0.01] * 3 + [0.05] * 3  # m and rad by which a wrist camera may be off its design.
_OFFSET_PRIOR = 0.006  # rad by which a joint's reading may be off: about 8 mm at the fingertips.


@dataclass(frozen=True, eq=False)
class Geometry:
    """One set of values for all that is calibrated."""

    base_from_board: Pose
    scale: float
    base_from_camera: Pose
    hand_from_camera: dict[Arm, Pose]
    joint_offsets: dict[Arm, Array]

    def base_from_table(self, board_thickness: float) -> Pose:
        up = -self.base_from_board.rotation[:, 2]
        height = (up @ self.base_from_board.position - board_thickness) / up[2]
        return Pose(rotation_between(Z, up), Z * height)


class Problem:
    """The samples' corners, and the fit to them."""

    def __init__(self, samples: Samples, settings: Settings) -> None:
        self.board, self.rejected = samples.board, dict[str, str]()
        self.turned_round: list[str] = []
        self.corners: dict[Sample, Corners] = {}
        self._arms = robot_model(settings.robot).arms
        samples.refuse_other_robot(settings.robot)
        prior, self._mount, self._offsets = list(_BOARD_PRIOR), {}, {}
        for name, model in self._arms.items():
            self._mount[name] = slice(len(prior), len(prior) + 6)
            self._offsets[name] = slice(len(prior) + 6, len(prior) + 6 + model.tool_frame)
            prior += _MOUNT_PRIOR + [_OFFSET_PRIOR] * model.tool_frame
        for sample in samples.taken:
            if not sample.name.startswith("robot"):  # Those are for the report.
                if corners := self.board.find(sample.frame.image, sample.name):
                    self.corners[sample] = corners
                else:
                    self.rejected[sample.name] = "no board was found in it"
        for camera in ("waist", *self._arms):
            count = sum(sample.camera == camera for sample in self.corners)
            if count < (1 if camera == "waist" else MIN_VIEWS):
                raise TaskError(
                    Reason.NOT_DETECTED,
                    f"The {camera} camera found the board in only {count} pictures. Check "
                    "the light and its focus.",
                )
        self._resolve_ends(settings.workcell.camera.base_from_camera)

        lens_error = settings.calibration.lens_error
        self.waist = WaistPictures(samples, self.corners, lens_error)
        self._wrists: list[tuple[Arm, Sample]] = [
            (arm, s) for s in self.corners for arm in self._arms if s.camera == arm
        ]
        views, self._start = self._closed_form()
        angles = max(model.tool_frame for model in self._arms.values())
        self.fit = adjust(views, Model(self._predict, np.array(prior), angles), lens_error)
        self.rejected |= self.fit.rejected

    @property
    def movement_complaint(self) -> str | None:
        """Says what moved while the samples were taken, if anything did."""
        return self.waist.complaint or movement_complaint(self.fit, [_BOARD, *self._mount.values()])

    def geometry(self, unknowns: Array, camera_from_board: Pose | None = None) -> Geometry:
        """Gives what the unknowns mean, with the waist's own sight of the board or another."""
        board = self._start.anchor.nudged(unknowns[_BOARD])
        scale = float(1 + unknowns[self.fit.scale_index])
        seen = camera_from_board or self.waist.observation.camera_from_board
        return Geometry(
            board,
            scale,
            board @ Pose(seen.rotation, seen.position * scale).inverse(),
            self._mounts(unknowns),
            {arm: unknowns[self._offsets[arm]] for arm in self._arms},
        )

    def _predict(self, unknowns: Array, error: Array) -> Array:
        board, mounts = self._start.anchor.nudged(unknowns[_BOARD]), self._mounts(unknowns)
        poses = []
        for arm, sample in self._wrists:
            joints = sample.joints[arm] + unknowns[self._offsets[arm]]
            joints = joints + error[3:][: len(joints)]
            camera = self._arms[arm].hand_pose(joints).shifted(error[:3]) @ mounts[arm]
            poses.append((camera.inverse() @ board).matrix)
        return np.array(poses)

    def _mounts(self, unknowns: Array) -> dict[Arm, Pose]:
        return {
            name: arm.hand_from_camera.nudged(unknowns[self._mount[name]])
            for name, arm in self._arms.items()
        }

    def _resolve_ends(self, rough_base_from_camera: Pose) -> None:
        """Counts the board from the same end in every view.

        The nominal mounts are good enough for that.
        """
        if not self.board.is_symmetric:
            return
        first = None
        for sample, corners in self.corners.items():
            camera = rough_base_from_camera
            if sample.camera != "waist":
                arm = self._arms[sample.camera]
                camera = arm.hand_pose(sample.joints[arm.name]) @ arm.hand_from_camera
            along = (camera @ self.board.pose(corners, sample.frame.intrinsics)).rotation[:, 0]
            first = along if first is None else first
            if along @ first < 0:
                self.corners[sample] = corners.turned_round()
                self.turned_round.append(sample.name)

    def _closed_form(self) -> tuple[list[View], closed_form.Start]:
        """Gives the wrists' views in the order of time, and the start from the better arm."""
        views: dict[Sample, View] = {}
        starts = []
        for camera, arm in enumerate(self._arms):
            own = [sample for side, sample in self._wrists if side == arm]
            hands = [self._arms[arm].hand_pose(sample.joints[arm]) for sample in own]
            seen = [Observation.of(self.board, self.corners[s], s.frame.intrinsics) for s in own]
            poses = closed_form.number_poses(hands)
            closed_form.refuse_poor_motion(hands, poses)
            starts.append(closed_form.solve(hands, [o.camera_from_board for o in seen], poses))
            numbers, trusted = poses + len(views), starts[-1].trusted
            views |= {s: View(seen[i], numbers[i], trusted[i], camera) for i, s in enumerate(own)}
        return [views[s] for _, s in self._wrists], min(starts, key=lambda start: start.miss)
