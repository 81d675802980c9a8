"""Advises the user while they aim a camera, and while they show it a board."""

import cv2
import numpy as np

from calibration.accuracy import GraspingSpace
from calibration.board import Board, Corners
from calibration.intrinsics import coverage
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.perception import overlay
from grasp_app.settings.layers import Settings

_ENOUGH_VIEWS = 15  # Pictures to ask for: three times the fewest that a fit accepts.
# Of those, how many must be tilted. Views from straight on leave the focal length open.
_ENOUGH_TILTED = 5
# rad. It is less than the 30° that is asked for, since people guess angles.
_TILTED = np.radians(20)
_NEW_VIEW = 0.06  # A share of the picture's width. A view nearer to a kept one adds nothing.
_STEADY_PX = 2.0  # px that the board may move between two live pictures, lest it be blurred.


def picture_advice(image: Array) -> list[str]:
    grey, advice = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), []
    if np.quantile(grey, 0.95) < 70:
        advice.append("The picture is dark: add light, or lengthen the exposure.")
    if (grey > 250).mean() > 0.1:
        advice.append("Over a tenth of the picture is burnt out: shorten the exposure.")
    return advice


def aim(frame: Frame, board: Board, settings: Settings) -> tuple[Array, list[str]]:
    """Gives the picture with the grasping space drawn in, and advice on what to change."""
    mount = settings.workcell.camera.base_from_camera
    lens = frame.intrinsics
    image = frame.image.copy()
    advice = picture_advice(image)
    if corners := board.find(image):
        # A board on the table gives the camera's height and tilt; the workcell file gives the rest.
        camera_from_board = board.pose(corners, lens)
        up = -camera_from_board.rotation[:, 2]
        height, pitch = -up @ camera_from_board.position, np.degrees(np.arcsin(-up[2]))
        advice.append(
            "By the board, the camera is at z = "
            f"{settings.workcell.table.height + height:.3f} m, looks "
            f"{pitch:.0f}° down and is rolled by {np.degrees(np.arcsin(up[0])):.0f}°. "
            "`workcell.camera` has "
            f"z = {mount.position[2]:.3f} and {settings.workcell.camera.pitch_deg:g}°."
        )
        rotation = rotation_between(mount.rotation @ up, Z) @ mount.rotation
        mount = Pose(
            rotation, np.append(mount.position[:2], settings.workcell.table.height + height)
        )
    else:
        advice.append("Lay the board on the table to have the camera's height and tilt measured.")
    points = mount.inverse().apply(GraspingSpace(settings).points)
    pixels, seen = lens.project(points), lens.sees(points)
    for layer in pixels.reshape(3, 3, 2, 2).transpose(2, 0, 1, 3):
        overlay.draw_line(
            image,
            np.vstack([layer[0], layer[:, -1], layer[-1, ::-1], layer[::-1, 0]]),
            (0, 255, 140),
        )
    if seen.all():
        return image, [*advice, "The whole grasping space is in view."]
    x, y = (pixels[~seen] / lens.size - 0.5).mean(axis=0)
    way = (
        "move it back"
        if max(abs(x), abs(y)) < 0.2
        else (
            "turn it "
            f"{('right' if x > 0 else 'left') if abs(x) > abs(y) else ('down' if y > 0 else 'up')}"
        )
    )
    return image, [*advice, f"{1 - seen.mean():.0%} of the grasping space is out of view: {way}."]


class CaptureGuide:
    """Keeps the pictures that add something to a lens calibration."""

    def __init__(self, board: Board, live: bool) -> None:
        self._board, self._live = board, live
        self._last: Corners | None = None
        self.kept: list[Corners] = []
        self._tilted, self._size = 0, (1, 1)

    def offer(self, image: Array) -> bool:
        """Keeps a picture's corners if they are steady and new, and tells whether it did."""
        corners, last = self._board.find(image), self._last
        self._last, self._size = corners, (image.shape[1], image.shape[0])
        if corners is None or (self._live and not (last and _apart(corners, last) < _STEADY_PX)):
            return False  # A moving board is blurred, and sheared by a rolling shutter.
        if any(_apart(corners, other) < _NEW_VIEW * self._size[0] for other in self.kept):
            return False
        self.kept.append(corners)
        pose = self._board.pose(corners, Intrinsics.ideal(*self._size, self._size[0]))
        self._tilted += bool(pose.rotation[2] @ Z < np.cos(_TILTED))
        return True

    @property
    def missing(self) -> str | None:
        """What the user should show next, or None when there are enough views."""
        if not coverage(self.kept, self._size).all():
            return "Show the board in the empty regions."
        if self._tilted < _ENOUGH_TILTED:
            return "Tilt the board by 30°, in different directions."
        return "Show it nearer and further." if len(self.kept) < _ENOUGH_VIEWS else None

    def map(self) -> str:
        return "\n".join(
            " ".join(f"{count or '.':>2}" for count in row)
            for row in coverage(self.kept, self._size)
        )

    def drawn_over(self, image: Array) -> Array:
        """Gives the picture, tinted red in the regions that the board has not yet visited."""
        empty = cv2.resize(
            (coverage(self.kept, self._size) == 0).view(np.uint8),
            self._size,
            interpolation=cv2.INTER_NEAREST,
        )
        return np.where(empty[..., None], image // 2 + np.array([127, 0, 0], np.uint8), image)


def _apart(a: Corners, b: Corners) -> float:
    """Gives the pixels between two views' outlines, whichever end they are counted from."""
    return float(
        np.abs(
            np.quantile(a.pixels, [0, 0.25, 0.75, 1], axis=0)
            - np.quantile(b.pixels, [0, 0.25, 0.75, 1], axis=0)
        ).max()
    )
