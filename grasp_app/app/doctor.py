"""Checks each link from this program to the robot in order, and names the fix for a failure."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from grasp_app.app.setups import Setup
from grasp_app.errors import GraspAppError
from grasp_app.files import assets
from grasp_app.perception.detector import Detector


@dataclass(frozen=True)
class Finding:
    link: str
    passed: bool
    message: str


def examine(setup: Setup, calibration: Path | None) -> Iterator[Finding]:
    """Yields a finding for each link, up to the first that fails."""
    with ExitStack() as stack:
        for link, check in {"models": _models, **setup.checks(stack, calibration)}.items():
            try:
                said = check()
            except GraspAppError as error:
                yield Finding(link, False, str(error))
                return
            yield Finding(link, True, said if isinstance(said, str) else "")


def _models() -> str:
    for asset in assets.ALL:
        asset.folder()
    return ", ".join(Detector().weights_sha256)
