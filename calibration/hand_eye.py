"""Calibrates a camera's mount from pictures of a board and the hand's poses, for any robot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from calibration import closed_form
from calibration.adjustment import Adjustment, Model, View, adjust
from calibration.board import Board, Corners
from calibration.movement import movement_complaint
from calibration.observation import Observation, changed_lens
from calibration.pairing import Mount, Pairing
from calibration.verdict import agreement_complaint, square_complaint
from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose

LENS_ERROR = 0.002
"""The standard deviation of a well calibrated focal length, as a share."""
_MAX_FOCAL_ERROR = 0.015  # As a share. A camera file that is further off is for another lens.
# The held-out error as a share of the board's distance: 7.5 mm at half a metre. More suggests a
# fault in the data.
_MAX_HOLDOUT = 0.015
# The 95% interval as a share of the board's distance: 20 mm at half a metre, which is more than a
# gripper has to spare.
_MAX_INTERVAL = 0.04
_MOUNT, _ANCHOR, _WARP = slice(0, 6), slice(6, 12), slice(12, 30)  # Places among the unknowns.
# m and rad of error for each metre that the hand travels, as from a joint that is off by a tenth of
# a degree.
_WARP_PER_METRE = 0.002
_DRAWS = 4000  # From the posterior: 200 of them then lie beyond the 95% interval.


@dataclass(frozen=True, eq=False)
class HandEye:
    """The result of a hand-eye calibration."""

    mount: Pose
    """The camera's pose: `hand_from_camera`, or `base_from_camera` for a fixed camera."""
    lens: Intrinsics
    """The lens that the mount must be used with."""
    position_interval_mm: float
    """The camera is within this distance of `mount` 95 times in 100."""
    rms_px: float
    holdout_error_mm: float
    """The mean distance of a left-out pose's corners from where the other poses put them."""
    fitted_square: float
    poses: int
    """The number of distinct poses that were used."""
    rejected: dict[str, str]
    turned_round: list[str]
    complaint: str | None
    """Why the result should not be used, or None if it passes."""


def calibrate_hand_eye(
    board: Board,
    lens: Intrinsics,
    views: Sequence[Corners],
    base_from_hands: Sequence[Pose],
    mount: Mount,
    misreadings: Mapping[str, Sequence[Pose]] | None = None,
    lens_error: float | None = LENS_ERROR,
) -> HandEye:
    """Finds where the camera is mounted. The views are in the order in which they were taken.

    `misreadings` are as for `Pairing.refuse_misreadings`. `lens_error` is None if the lens was
    fitted to these same views: it is then refined too.
    """
    if board.columns == board.rows and board.is_symmetric and board.pattern != "staggered-circles":
        raise InputError("A square board looks the same four ways round. Use an oblong one.")
    poses = closed_form.number_poses(base_from_hands)
    closed_form.refuse_poor_motion(base_from_hands, poses)
    pairing = Pairing(board, [board.pose(view, lens) for view in views], mount)
    pairing.refuse_misreadings(base_from_hands, misreadings or {})
    start, flips = pairing.start(base_from_hands)
    views = [view.turned_round() if flip else view for view, flip in zip(views, flips, strict=True)]
    fit = adjust(
        [
            View(Observation.of(board, view, lens), pose, trusted)
            for view, pose, trusted in zip(views, poses, start.trusted, strict=True)
        ],
        _model(start, base_from_hands, mount),
        lens_error,
    )

    draws, answer = fit.posterior.draws(_DRAWS, np.random.default_rng(0)), fit.posterior.mean
    if lens_error is not None:  # The mount must suit the lens that it will be used with.
        answer = _with_lens(fit, answer, np.zeros_like(answer))
    distance = (
        float(np.median([np.linalg.norm(pose.position) for pose in pairing.seen])) * fit.scale
    )
    return HandEye(
        start.mount.nudged(answer[_MOUNT]),
        changed_lens(lens, answer[fit.lens_terms()]) if lens_error is None else lens,
        _interval(draws - answer) * 1000,
        fit.rms_px,
        fit.holdout_error * 1000,
        board.square * fit.scale,
        fit.pose_count,
        fit.rejected,
        [view.name for view, flip in zip(views, flips, strict=True) if flip],
        movement_complaint(fit, [_MOUNT, _ANCHOR])
        or agreement_complaint(fit)
        or (None if lens_error is None else _lens_complaint(fit, lens))
        or _holdout_complaint(fit, distance)
        or square_complaint(fit, board)
        or _interval_complaint(fit, draws, answer, distance),
    )


def _model(start: closed_form.Start, base_from_hands: Sequence[Pose], mount: Mount) -> Model:
    """Models an arm whose error has a random part, and a part that grows as the hand travels.

    That warp, from joints' offsets and sagging links, does not average out over poses.
    """
    hands = np.array([hand.matrix for hand in base_from_hands])
    travel = hands[:, :3, 3] - hands[start.trusted, :3, 3].mean(axis=0)

    def predict(unknowns: Array, error: Array) -> Array:
        true_hands, warp = (
            hands @ Pose().nudged(error).matrix,
            travel @ unknowns[_WARP].reshape(3, 6),
        )
        true_hands[:, :3, 3] += warp[:, :3]
        true_hands[:, :3, :3] = (
            Rotation.from_rotvec(warp[:, 3:]).as_matrix() @ true_hands[:, :3, :3]
        )
        unmoved = np.linalg.inv(true_hands) if mount == "hand" else true_hands
        camera, board = start.mount.nudged(unknowns[_MOUNT]), start.anchor.nudged(unknowns[_ANCHOR])
        return np.asarray(camera.inverse().matrix @ unmoved @ board.matrix)

    deviations = np.array([10.0] * 12 + [_WARP_PER_METRE] * 18)
    return Model(predict, deviations, angles=3, unreported=range(_WARP.start, _WARP.stop))


def _with_lens(fit: Adjustment, unknowns: Array, other: Array) -> Array:
    """Gives the unknowns as they would be if the lens were known to be the one in `other`."""
    terms, covariance = fit.lens_terms(), fit.posterior.covariance
    gain = np.linalg.solve(covariance[terms, terms], covariance[terms])
    return np.asarray(unknowns + (other - unknowns)[..., terms] @ gain)


def _interval(errors: Array) -> float:
    """Gives the distance that 95 in 100 drawn errors of the mount's position stay under."""
    return float(np.quantile(np.linalg.norm(errors[:, :3], axis=1), 0.95))


def _lens_complaint(fit: Adjustment, lens: Intrinsics) -> str | None:
    focal = fit.lens_terms().start
    if not fit.posterior.surely_exceeds(focal, _MAX_FOCAL_ERROR):
        return None
    return (
        f"The lens is not the camera file's: the focal length is {lens.focal:.0f} px there, but "
        f"the views fit {lens.focal * (1 + fit.posterior.mean[focal]):.0f}. Calibrate the lens "
        "again, or leave out --camera."
    )


def _holdout_complaint(fit: Adjustment, distance: float) -> str | None:
    if fit.holdout_error <= _MAX_HOLDOUT * distance:
        return None
    return (
        f"Views left out of the fit miss by {fit.holdout_error * 1000:.0f} mm. Check the "
        "intrinsics, that poses and pictures are paired, and that neither camera nor board moved."
    )


def _interval_complaint(
    fit: Adjustment, draws: Array, answer: Array, distance: float
) -> str | None:
    interval = _interval(draws - answer)
    if interval <= _MAX_INTERVAL * distance:
        return None
    advice = "Add poses, with the hand turned by 20° or more about different axes."
    if _interval(_with_lens(fit, draws, answer) - answer) < interval / np.sqrt(2):
        advice = (
            "Most of that is the lens. Calibrate it from near, tilted views, and give it as "
            "--camera."
        )
    return (
        f"The camera's position is known only within {interval * 1000:.0f} mm, which is too "
        f"uncertain to use. {advice}"
    )
