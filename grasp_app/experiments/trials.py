"""Runs a protocol's trials: in parallel, resumably, and with the same results however they are
spread."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2

from grasp_app.app.backends import Lab
from grasp_app.app.calibrate import chosen_calibration
from grasp_app.app.real_run import RealRun
from grasp_app.app.run import Run
from grasp_app.app.workers import Spread
from grasp_app.errors import InputError, unknown_name
from grasp_app.experiments.protocols import Trial, trials_on
from grasp_app.files.documents import read_bytes, read_json, read_yaml, write_yaml
from grasp_app.files.folders import files_in, refuse_file, write_folder
from grasp_app.perception.detector import Detector, head_files
from grasp_app.robot.calibration import Calibration


@dataclass(frozen=True)
class _Order:
    """All that a worker needs, which may be on another machine."""

    name: str
    trial: Trial
    lab: Lab
    calibration: Calibration
    weights: Path | None


class Campaign:
    def __init__(
        self,
        protocol: str,
        labs: list[Lab],
        every: int,
        groups: Sequence[str],
        calibration: Calibration | None,
        weights: Path | None,
        out: Path,
    ) -> None:
        refuse_file(out)
        self.out = out
        self._calibration = calibration
        self._weights = weights.resolve() if weights else None
        self.trials = {
            f"rig{lab.rig_number}-{t.label}": (t, lab)
            for lab in labs
            for t in trials_on(protocol, lab.rig_number)[::every]
            if not groups or t.group in groups
        }
        valid = {trial.group for trial in trials_on(protocol, labs[0].rig_number)}
        if unknown := set(groups) - valid:
            raise InputError(unknown_name("object of this protocol", min(unknown), valid))
        if not self.trials:
            raise InputError("--every and --object together leave no trial to run.")
        for lab in labs if calibration else ():
            assert calibration
            lab.refuse_foreign(calibration)
        parts = [
            labs[0].settings.model_dump_json().encode(),
            calibration.model_dump_json().encode() if calibration else b"",
        ]
        parts += [file.read_bytes() for file in head_files(weights).values()]
        about = {
            "format_version": 1,
            "protocol": protocol,
            "conditions": hashlib.sha256(b"".join(parts)).hexdigest(),
        }
        file = out / "trials.yaml"
        if out.is_dir() and any(out.iterdir()) and not _agrees(file, about):
            raise InputError(
                f"{out} holds something else, or trials with another protocol, settings, "
                "calibration or weights. Choose another folder."
            )
        write_yaml(file, about)

    @property
    def remaining(self) -> list[str]:
        """Those that have no result, or one that was cut off."""
        return [name for name in self.trials if self._result(name) is None]

    def _result(self, name: str) -> dict[str, Any] | None:
        with suppress(InputError):
            return dict(read_json(self.out / name / "result.json"))
        return None

    def run(self, spread: Spread) -> Iterator[str]:
        """Yields each trial's name once its folder is complete."""
        todo = {name: self.trials[name] for name in self.remaining}
        labs = {lab.rig_number: lab for _, lab in todo.values()}
        own = {} if self._calibration else dict(spread(_calibrate, labs.values()))
        orders = [
            _Order(name, trial, lab, self._calibration or own[lab.rig_number], self._weights)
            for name, (trial, lab) in todo.items()
        ]
        for name, files in spread(_perform, orders):
            if (folder := self.out / name).exists():  # What is left of it may still be wanted.
                folder.replace(tempfile.mkdtemp(prefix=f"damaged-{name}-", dir=self.out))
            write_folder(folder, files)
            yield name

    def rows(self) -> list[dict[str, Any]]:
        """Each trial's result, with its name and group."""
        return [
            {
                "trial": name,
                "group": trial.group,
                "solvable": trial.is_solvable,
                **_as_judged(self._result(name) or {}),
            }
            for name, (trial, _) in self.trials.items()
        ]


def _agrees(file: Path, about: dict[str, object]) -> bool:
    """Whether the file says the same, as far as it goes: it may have been cut off."""
    with tempfile.TemporaryDirectory() as folder:
        write_yaml(whole := Path(folder) / file.name, about)
        with suppress(InputError):
            return whole.read_bytes().startswith(read_bytes(file)) or read_yaml(file) == about
    return False


def _as_judged(result: dict[str, Any]) -> dict[str, Any]:
    """The operator sees what the robot's sensors cannot, such as a knock."""
    operator = result.get("operator") or {}
    if operator.get("success") in (None, result["success"]):
        return result
    reason = None if operator["success"] else "operator"
    return result | {"success": operator["success"], "reason": reason, "message": operator["note"]}


def _calibrate(lab: Lab) -> tuple[int, Calibration]:
    if not lab.is_real:
        cv2.setNumThreads(1)
    return lab.rig_number, chosen_calibration(lab, None)


def _perform(order: _Order) -> tuple[str, dict[str, bytes]]:
    if not order.lab.is_real:
        cv2.setNumThreads(1)
    trial = order.trial
    run: Run | RealRun = (
        RealRun(
            order.lab, trial.job, trial.seed, instructions=trial.instructions(order.lab.settings)
        )
        if order.lab.is_real
        else Run(order.lab, trial.job, trial.seed, trial.scene(order.lab.settings))
    )
    with tempfile.TemporaryDirectory() as folder:
        run.execute(order.calibration, _detector(order.weights), Path(folder))
        return order.name, files_in(Path(folder))


@cache
def _detector(weights: Path | None) -> Detector:
    return Detector(weights=weights)
