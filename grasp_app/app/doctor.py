"""Checks each link from this program to the robot, in order, and names the fix for the first that
fails."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from grasp_app.app import real_robot
from grasp_app.app.backends import Lab
from grasp_app.app.calibrate import chosen_calibration
from grasp_app.drivers.baxter.robot import Baxter
from grasp_app.errors import GraspAppError, InputError
from grasp_app.files import assets
from grasp_app.files.units import parse_length
from grasp_app.perception.detector import Detector
from grasp_app.robot.gripper import Gripper, slots_for
from grasp_app.settings import ARMS
from sim.mujoco.model import World

_SAME_GAP, _OTHER_SLOT = 0.0015, 0.005


@dataclass(frozen=True)
class Finding:
    link: str
    passed: bool
    message: str


def examine(lab: Lab, calibration: Path | None) -> Iterator[Finding]:
    with ExitStack() as stack:
        checks: dict[str, Callable[[], object]] = {"models": _models}
        if lab.is_real:
            robot = stack.enter_context(closing(Baxter(lab.settings.baxter)))
            checks |= real_robot.links(robot) | {"grippers": partial(_grippers, lab, robot)}
            checks["fingers"] = partial(_fingers, lab)
            checks["force"] = partial(_force, lab, robot)
            checks["workcell"] = lab.refuse_unmeasured
            checks["calibration"] = partial(_calibration, lab, calibration, robot)
        else:
            checks["simulator"] = partial(_simulator, lab)
            checks["calibration"] = partial(_calibration, lab, calibration, None)
        for link, check in checks.items():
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


def _simulator(lab: Lab) -> None:
    with closing(lab.simulate(World(lab.settings, lab.rig, 0))) as simulation:
        simulation.capture("waist")


def _grippers(lab: Lab, robot: Baxter) -> None:
    try:
        robot.ask("check_grippers")
    except InputError as error:
        if not lab.agrees(f"{error} Are both empty, so that they may open and close now?"):
            raise
        robot.ask("calibrate_grippers")
        robot.ask("check_grippers")


def _fingers(lab: Lab) -> str:
    """The gripper reports only a share of its travel, so a wrong slot would go unnoticed."""
    unmeasured = []
    for arm in ARMS:
        question = f"The gap between the {arm} pads, closed and open, such as 35mm 77mm:"
        if not (words := lab.ask(question).replace(",", " ").replace(" mm", "mm").split()):
            unmeasured.append(arm)
            continue
        if len(words) != 2:
            raise InputError(f"Give two lengths, not '{' '.join(words)}'.")
        gaps = sorted(0.0 if word in ("0", "0mm") else parse_length(word) for word in words)
        configured = Gripper.of(lab.settings.robot, arm)
        if np.abs(np.subtract(gaps, configured.gaps)).max() > _SAME_GAP:
            if (
                np.abs(np.subtract(gaps, Gripper(slots := slots_for(gaps[1])).gaps)).max()
                > _OTHER_SLOT
            ):
                raise InputError("No slots of the long narrow fingers give those gaps. Fit them.")
            raise InputError(
                f"The settings give the {arm} hand {configured.closed_gap * 1000:.0f} to "
                f"{configured.open_gap * 1000:.0f} mm. Set `robot.fingers.{arm}: {list(slots)}` "
                f"and `robot.finger_gaps.{arm}: {np.round(gaps, 4).tolist()}`."
            )
    return f"not measured: {', '.join(unmeasured)}" if unmeasured else ""


def _force(lab: Lab, robot: Baxter) -> str:
    if not lab.agrees("Test the force sensing, by pushing the left hand three times?"):
        return "not tested"
    found = real_robot.measure_force_frame(lab, robot)
    if robot.settings.force_frame not in (None, found):
        raise InputError(
            f"The robot would feel pushes the wrong way. Set `baxter.force_frame: {found}`."
        )
    return f"`baxter.force_frame` is {found}"


def _calibration(lab: Lab, file: Path | None, robot: Baxter | None) -> str:
    calibration = chosen_calibration(lab, file)
    if robot:
        calibration.refuse_unless_for(lab.backend, lens := robot.capture("waist").intrinsics)
        real_robot.force_frame(lab, calibration)
        real_robot.empty_table(lab, lens)
    error = calibration.errors.get("error_mm")
    return "" if error is None else f"about {error:.1f} mm at the fingertips"
