"""Runs a protocol's trials: in parallel, resumably, and with the same results however they are
spread."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2

from grasp_app.app.setups import Setup
from grasp_app.app.workers import Spread
from grasp_app.errors import InputError, unknown_name
from grasp_app.experiments.experiment import Experiment
from grasp_app.experiments.protocols import Trial
from grasp_app.files.documents import read_bytes, read_json, read_yaml, write_yaml
from grasp_app.files.folders import files_in, refuse_file, write_folder
from grasp_app.perception.detector import Detector, head_files
from grasp_app.record.reading import read_header
from grasp_app.record.result import as_judged
from grasp_app.record.summary import link_reports, summarise
from grasp_app.robot.calibration import Calibration
from grasp_app.settings.layers import stored_settings

log = logging.getLogger(__name__)

_RIG = re.compile(r"rig(\d+)-")  # Each trial's folder begins so.


@dataclass(frozen=True)
class _Order:
    """All that a worker needs, which may be on another machine."""

    name: str
    experiment: Experiment
    trial: Trial
    setup: Setup
    calibration: Calibration
    weights: Path | None


class Campaign:
    def __init__(
        self,
        experiment: Experiment,
        setups: list[Setup],
        every: int,
        groups: Sequence[str],
        calibration: Calibration | None,
        weights: Path | None,
        out: Path,
    ) -> None:
        refuse_file(out)
        self.out, self._experiment, self._setup = out, experiment, setups[0]
        self._calibration = calibration
        self._weights = weights.resolve() if weights else None
        whole = [(experiment.trials(setup), setup) for setup in setups]
        self.trials = {
            name: (trial, setup)
            for trials, setup in whole
            for name, trial in list(trials.items())[::every]
            if not groups or trial.group.lower() in groups
        }
        valid = {trial.group.lower() for trial in whole[0][0].values()}
        if unknown := set(groups) - valid:
            raise InputError(unknown_name("object of this protocol", min(unknown), valid))
        if not self.trials:
            raise InputError("--every and --object together leave no trial to run.")
        experiment.refuse_impossible(setups[0])
        for setup in setups if calibration else ():
            assert calibration
            setup.refuse_foreign(calibration)
        parts = [
            setups[0].settings.model_dump_json().encode(),
            calibration.model_dump_json().encode() if calibration else b"",
            experiment.fingerprint(setups[0]),
        ]
        parts += [file.read_bytes() for file in head_files(weights).values()]
        about = {
            "format_version": 1,
            "protocol": experiment.name,
            "robot": setups[0].settings.robot.name,
            "conditions": hashlib.sha256(b"".join(parts)).hexdigest(),
        }
        file = out / "trials.yaml"
        is_in_use = out.is_dir() and any(out.iterdir())
        if is_in_use and not (
            _agrees(file, about) or _was_begun_by_0_2(file, experiment, setups[0])
        ):
            raise InputError(
                f"{out} holds something else, or trials with another protocol, task, settings, "
                "calibration or weights. Choose another folder."
            )
        write_yaml(file, about)

    @property
    def remaining(self) -> list[str]:
        """The names of the trials that have no result, or one that was cut off."""
        return [name for name in self.trials if self._result(name) is None]

    def _result(self, name: str) -> dict[str, Any] | None:
        with suppress(InputError):
            return dict(read_json(self.out / name / "result.json"))
        return None

    def run(self, spread: Spread) -> Iterator[str]:
        """Yields each trial's name once its folder is complete."""
        todo = {name: self.trials[name] for name in self.remaining}
        setups = {setup.rig_number: setup for _, setup in todo.values()}
        own = {} if self._calibration else dict(spread(_calibrate, setups.values()))
        orders = [
            _Order(
                name,
                self._experiment,
                trial,
                setup,
                self._calibration or own[setup.rig_number],
                self._weights,
            )
            for name, (trial, setup) in todo.items()
        ]
        for name, files in spread(_perform, orders):
            if (folder := self.out / name).exists():  # What is left of it may still be wanted.
                folder.replace(tempfile.mkdtemp(prefix=f"damaged-{name}-", dir=self.out))
            write_folder(folder, files)
            yield name

    def summarise(self) -> dict[str, Any]:
        """Writes and gives the summary of every finished trial in the folder, whichever command
        ran it."""
        rigs = {int(found[1]) for each in self.out.iterdir() if (found := _RIG.match(each.name))}
        rows = [
            {
                "trial": name,
                "group": trial.group,
                "solvable": trial.is_solvable,
                **as_judged(result),
            }
            for rig in sorted(rigs)
            for name, trial in self._experiment.trials(self._setup.on_rig(rig)).items()
            if (result := self._result(name))
        ]
        link_reports(self.out, [row["trial"] for row in rows])
        return summarise(self._experiment.name, rows, self._experiment.apart, self.out)


def _agrees(file: Path, about: dict[str, object]) -> bool:
    """Says whether the file says the same as far as it goes, since it may have been cut off."""
    with tempfile.TemporaryDirectory() as folder:
        write_yaml(whole := Path(folder) / file.name, about)
        with suppress(InputError):
            return whole.read_bytes().startswith(read_bytes(file)) or read_yaml(file) == about
    return False


def _was_begun_by_0_2(file: Path, experiment: Experiment, setup: Setup) -> bool:
    """Says whether release 0.2.0 began these trials, on the same robot and workcell.

    Its hash of the conditions cannot be made again, so its first record is compared instead.
    """
    with suppress(InputError, StopIteration):
        about, header = read_yaml(file), read_header(next(file.parent.glob("rig*/run.mcap")))
        then, now = stored_settings(header["settings"], file.parent), setup.settings
        was = about.get("protocol"), header["backend"], then.robot.name, then.workcell
        wanted = experiment.name, setup.backend, now.robot.name, now.workcell
        if "robot" not in about and was == wanted and not experiment.fingerprint(setup):
            log.warning("The finished trials here were run by 0.2.0, and are counted as they are.")
            return True
    return False


def _calibrate(setup: Setup) -> tuple[int, Calibration]:
    cv2.setNumThreads(1)  # The workers already fill the cores.
    return setup.rig_number, setup.chosen_calibration(None)


def _perform(order: _Order) -> tuple[str, dict[str, bytes]]:
    cv2.setNumThreads(1)
    run = order.experiment.run_of(order.trial, order.setup)
    with tempfile.TemporaryDirectory() as folder:
        run.execute(order.calibration, _detector(order.weights), Path(folder))
        return order.name, files_in(Path(folder))


@cache
def _detector(weights: Path | None) -> Detector:
    return Detector(weights=weights)
