"""Scores how far a refined pose can be trusted."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Protocol

import numpy as np

from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.numerics import sigmoid
from grasp_app.perception.refiner import Fit
from grasp_app.perception.verification import Resemblance

MIN_SCORE = 0.5  # Below this a pose is likelier wrong than right, and is not reported.
CONVINCING = 0.9  # A score that no other proposal need be tried against.

# A logistic regression on synthetic pictures; docs/perception.md has the method.
_PRINTED = np.array([12.5, 6.2, 2.9, 1.4]), -18.9
_PLAIN = np.array([1.6, 11.2, 3.3, 0]), -9.1
_HOPELESS = 0.05  # A score that no second opinion is asked about.
_OF_TWO_OPINIONS = 2.5
"""Log odds that are added to the mean of two opinions. Each alone is too low for a half-hidden
object, and a wrong pose seldom passes both. It was chosen with real photographs in view."""
_OF_GOOD_POSES = np.array([0.8, 0.86, 0.84, 5.6])  # The median of each kind of evidence.
_COMPLAINTS = (
    "its print and outline do not match the picture",
    "the network and the best fit disagree about it",
    "too much of it is hidden or out of the picture",
    "it is too small or too plain in the picture to fix its position",
)


@dataclass(frozen=True)
class Evidence:
    """The four measurements that a pose's score is made from."""

    likeness: float
    """How alike the drawing and the picture are, from 0 to 1."""
    agreement: float
    """How well the pose agrees with the network's surface points, from 0 to 1."""
    shown: float
    """The share of the object that is in view."""
    precision: float
    """Minus the logarithm of its position's standard deviation in metres."""
    is_plain: bool = False
    resemblance: Resemblance | None = None
    """A second opinion, which is asked for where the first is in doubt."""

    @classmethod
    def of(cls, fit: Fit, known: KnownObject, agreement: float, shown: float) -> Evidence:
        precision = -np.log(np.trace(fit.covariance[:3, :3])) / 2
        return cls(fit.likeness, agreement, shown * fit.in_picture, precision, known.spec.plain)

    @property
    def score(self) -> float:
        weights, bias = _PLAIN if self.is_plain else _PRINTED
        odds = weights @ astuple(self)[:4] + bias
        if self.resemblance:
            # It stays below a pose that was never in doubt.
            return CONVINCING * float(
                sigmoid((odds + self.resemblance.log_odds) / 2 + _OF_TWO_OPINIONS)
            )
        return float(sigmoid(odds))

    @property
    def is_in_doubt(self) -> bool:
        return _HOPELESS < self.score < CONVINCING

    def complaint(self, needed: float) -> str:
        weights, _ = _PLAIN if self.is_plain else _PRINTED
        worst = (weights * (_OF_GOOD_POSES - astuple(self)[:4])).argmax()
        return f"{_COMPLAINTS[worst]} (score {self.score:.2f}, and {needed:g} is needed)"


class Grounds(Protocol):
    """Whatever a pose was scored by."""

    def complaint(self, needed: float) -> str:
        """Says why the score is below the one that is needed."""


Verdict = tuple[Estimate, Grounds]
