"""The kinds of value that settings have, each with its checks."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from grasp_app.files.documents import NonNegative, Positive

_FURTHEST = 10.0  # m. A greater length was typed in mm or cm.


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"a range is [low, high], not {list(ends)}")
    return ends


def _in_metres(length: float) -> float:
    if abs(length) > _FURTHEST:
        raise ValueError(
            f"{length:g} m is beyond any workcell. Lengths are in metres, not mm or cm"
        )
    return length


Metres = Annotated[float, AfterValidator(_in_metres)]
Side = Annotated[Metres, Field(gt=0)]
Place = tuple[Metres, Metres, Metres]
Extent = tuple[Side, Side, Side]
ForceFrame = Literal["base", "hand", "base_reversed", "hand_reversed"]
"""A robot reports the force at its hand in one of two frames, and as felt or as exerted."""

Range = Annotated[tuple[Metres, Metres], AfterValidator(_in_order)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_in_order)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_in_order)]
