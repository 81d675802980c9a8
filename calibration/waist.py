"""The waist camera's pictures of the board, which must all show it in one place."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from calibration.adjustment import Model, View, adjust
from calibration.board import Corners
from calibration.observation import Observation, changed_lens
from calibration.samples import Sample, Samples
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose

_MAX_SHIFT = 0.002  # Radians between two pictures: about a pixel, or 1.5 mm on the table.


class WaistPictures:
    def __init__(
        self, samples: Samples, corners: Mapping[Sample, Corners], lens_error: float
    ) -> None:
        taken = [sample for sample in corners if sample.camera == "waist"]
        self._found, self._lens_error = [corners[sample] for sample in taken], lens_error
        lens, first = taken[0].frame.intrinsics, self._found[0]
        alike = [found.pixels for found in self._found if np.array_equal(found.ids, first.ids)]
        self.observation = Observation.of(
            samples.board, replace(first, pixels=np.median(alike, axis=0)), lens
        )
        self._poses = [samples.board.pose(found, lens) for found in self._found]
        last_wrist = max(i for i, sample in enumerate(samples.taken) if sample.camera != "waist")
        closing = [s for s in samples.taken[last_wrist + 1 :] if s.name.startswith("waist")]
        self._lost = bool(closing) and not any(sample in corners for sample in closing)

    @property
    def complaint(self) -> str | None:
        """Says that the camera or the board moved, if the pictures disagree."""
        advice = "The camera or the board moved. Fix both firmly, and calibrate again."
        if self._lost:
            return f"The last waist pictures do not show the board. {advice}"
        pairs = [(_shift(a, b), a.name, b.name) for a, b in combinations(self._found, 2)]
        shift, earlier, later = max(pairs, default=(0.0, "", ""))
        if shift <= _MAX_SHIFT * self.observation.lens.focal:
            return None
        return f"The pictures {earlier} and {later} disagree by {shift:.1f} px. {advice}"

    def draws(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Pose, Intrinsics]]:
        """Yields pairs of a `camera_from_board` and a lens that could have given the pictures."""
        seen = self.observation

        def predict(unknowns: Array, _: Array) -> Array:
            return seen.camera_from_board.nudged(unknowns).matrix[None]

        # With the pose free, the fit finds only what one picture can tell of the lens.
        fit = adjust([View(seen, 0)], Model(predict, np.full(6, 10.0), angles=0), self._lens_error)
        changes = fit.posterior.draws(count, rng)[:, fit.lens_terms()]
        noise = rng.multivariate_normal(np.zeros(6), seen.covariance, count, method="cholesky")
        for change, step in zip(changes, noise, strict=True):
            pose = self._poses[rng.integers(len(self._poses))]  # The camera may sway a little.
            yield pose.nudged(step + seen.lens_response @ change), changed_lens(seen.lens, change)


def _shift(first: Corners, second: Corners) -> float:
    """Gives the root mean square distance, in pixels, between the corners that both show."""
    _, a, b = np.intersect1d(first.ids, second.ids, return_indices=True)
    return float(np.sqrt(2 * np.mean((first.pixels[a] - second.pixels[b]) ** 2)))
