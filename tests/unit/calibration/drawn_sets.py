"""Hand-eye sets with a known answer, sound and poor, with errors that the fit does not model.

The robot's noise differs by axis and has heavy tails, its systematic error is not linear, the board
is bowed, and the pictures of one pose share their errors.
"""

from dataclasses import dataclass, replace

import numpy as np

from calibration.board import Board, Corners
from calibration.hand_eye import LENS_ERROR, calibrate_hand_eye
from calibration.intrinsics import fit_lens
from calibration.sightings import Sightings
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Pose, random_error, random_rotation

BOARD = Board(9, 6, 0.025)
SOUND = ("plain", "noisy robot", "repeats", "stale pose")
POOR = (
    "few poses",
    "few poses repeated",
    "small turns",
    "far and flat",
    "wrong lens",
    "wrong square",
    "camera moved",
    "board moved",
)


@dataclass
class DrawnSet:
    lens: Intrinsics | None
    """The camera file's, if there is one."""
    views: list[Corners]
    hands: list[Pose]
    mount: str
    truth: Pose
    """Where the camera is at the end."""

    def calibrate(self):
        lens = self.lens or fit_lens(Sightings(BOARD, (640, 480), dict(enumerate(self.views)))).lens
        error = LENS_ERROR if self.lens else None
        return calibrate_hand_eye(BOARD, lens, self.views, self.hands, self.mount, None, error)


def draw_set(kind, seed):
    rng = np.random.default_rng([seed, (SOUND + POOR).index(kind)])
    mount = str(rng.choice(["hand", "fixed"]))
    near, far = (
        Pose(random_rotation(rng), rng.normal(0, 0.06, 3)),
        Pose.at((0.6, 0.1, 0), (3, 0.2, 0)),
    )
    camera, anchor = (near, far) if mount == "hand" else (Pose.at((1, 0, 0.4), (0, -2, 0)), near)
    lens = replace(
        Intrinsics.ideal(640, 480, rng.uniform(500, 700)),
        distortion=np.array([rng.normal(0, 0.08), rng.normal(0, 0.03), 0, 0, 0]),
    )
    count = rng.integers(5, 8) if kind.startswith("few") else rng.integers(10, 21)
    turn = (
        rng.uniform(0.05, 0.12)
        if kind in ("small turns", "far and flat")
        else rng.uniform(0.25, 0.4)
    )
    distance = rng.uniform(0.7, 1) if kind == "far and flat" else rng.uniform(0.4, 0.6)
    robot = _robot(rng, rng.uniform(0.7, 1.2) if kind == "noisy robot" else rng.uniform(0.03, 0.7))
    points = BOARD.points * (
        1
        + (
            rng.choice([-1, 1]) * rng.uniform(0.01, 0.05)
            if kind == "wrong square"
            else rng.normal(0, 0.002)
        )
    )
    points[:, 2] = rng.normal(0, 0.0001) * (points[:, 0] / 0.1) ** 2
    noise, moment = rng.uniform(0.05, 0.3), rng.integers(2, count - 1)
    move = random_error(rng, rng.uniform(0.002, 0.02), np.radians(rng.uniform(0, 2)))

    views, hands = [], []
    for index in range(count):
        camera = camera @ move if (kind, index) == ("camera moved", moment) else camera
        anchor = anchor @ move if (kind, index) == ("board moved", moment) else anchor
        seen = _sight(rng, lens, distance, turn)
        mover = anchor @ (camera @ seen).inverse()
        hand = robot(mover if mount == "hand" else mover.inverse())
        pixels = lens.project(seen.apply(points)) + rng.normal(0, noise, (len(points), 2))
        pixels = pixels[::-1] if rng.random() < 0.3 else pixels
        for _ in range(rng.choice([1, 2, 5, 12]) if "repeat" in kind else 1):
            own = pixels + rng.normal(0, noise / 4, pixels.shape)
            views.append(Corners(f"view{len(views)}", np.arange(len(points)), own))
            hands.append(hand.nudged(rng.normal(0, 1e-5, 6)))
    if kind == "stale pose":
        hands[moment] = hands[moment - 1]

    matrix = lens.matrix.copy()
    matrix[:2, :2] *= 1 + (
        rng.choice([-1, 1]) * rng.uniform(0.005, 0.04)
        if kind == "wrong lens"
        else rng.normal(0, 0.002)
    )
    matrix[:2, 2] += rng.normal(0, 1, 2)
    has_file = kind == "wrong lens" or (kind != "far and flat" and rng.random() < 0.6)
    return DrawnSet(replace(lens, matrix=matrix) if has_file else None, views, hands, mount, camera)


def _robot(rng, size):
    """Gives what a robot reports for a true pose. Size one is 1 mm and 0.15° an axis."""
    noise = size * np.repeat([0.001, np.radians(0.15)], 3) * rng.uniform(0.6, 1.4, 6)
    waves, phases = rng.normal(0, 3, (6, 3)), rng.uniform(0, 2 * np.pi, 6)

    def report(hand):
        systematic = np.sin(waves @ (hand.position - (0.6, 0.1, 0.3)) + phases)
        return hand.nudged(noise * (0.85 * rng.standard_t(7, 6) + 0.5 * systematic))

    return report


def _sight(rng, lens, distance, turn):
    while True:
        place = rng.normal((0, 0, 1), (0.12, 0.09, 0.12)) * distance
        seen = Pose.at(place, rng.normal(0, (turn, turn, 1.5 * turn)))
        if seen.rotation[2, 2] > 0.5 and lens.sees(seen.apply(BOARD.points), 10).all():
            return seen
