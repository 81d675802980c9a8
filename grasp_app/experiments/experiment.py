"""The trials that `trials` is asked for, and the run that each of them is."""

from pathlib import Path
from typing import Any

from grasp_app.app import own_task
from grasp_app.app.requests import (
    GiveRequest,
    HandoffRequest,
    OwnRequest,
    PickPlaceRequest,
    Request,
)
from grasp_app.app.run import Run
from grasp_app.app.setups import Setup
from grasp_app.errors import InputError, unknown_name
from grasp_app.experiments.own_protocol import read_trials
from grasp_app.experiments.protocols import LYING_SOUP, PROTOCOLS, Trial, trials_on
from grasp_app.objects.catalogue import known_objects


class Experiment:
    """The trials of a built-in protocol or of a user's file, for a built-in task or the user's."""

    def __init__(self, name: str, task_file: Path | None = None) -> None:
        self._file = None if name in PROTOCOLS else Path(name)
        if self._file and not (self._file.suffix or self._file.exists()):
            raise InputError(f"{unknown_name('protocol', name, PROTOCOLS)} Or give a FILE.yaml.")
        self.name = self._file.name if self._file else name
        self.apart = [] if self._file else [LYING_SOUP]
        self._takes_goal = bool(task_file and own_task.takes_goal(task_file))
        self._task_file = task_file and task_file.resolve()

    def trials(self, setup: Setup) -> dict[str, Trial]:
        """Gives a rig's trials, by the names of their folders."""
        rig, settings = setup.rig_number, setup.settings
        trials = (
            read_trials(self._file, rig, settings)
            if self._file
            else trials_on(self.name, rig, settings)
        )
        return {f"rig{rig}-{trial.label}": trial for trial in trials}

    def run_of(self, trial: Trial, setup: Setup) -> Run:
        request, file = trial.request, self._task_file
        if file and not self._is_judged_as_asked(request):
            is_object = request.name in known_objects()
            name = request.name if is_object else setup.settings.tasks.pick_place.object
            request, file = OwnRequest(name=name, file=str(file)), None
        run = Run(setup, request, trial.seed, instructions=f"Trial {trial.label}.", task_file=file)
        return setup.lay_table(run, trial.scene(setup.settings))

    def refuse_impossible(self, setup: Setup) -> None:
        """Raises InputError for a user's scene that cannot be laid, before any trial is run."""
        trials = self.trials(setup).values() if self._file else ()
        for trial in {
            id(each.request): each for each in reversed([*trials])
        }.values():  # No repeats.
            try:
                setup.refuse_impossible(self.run_of(trial, setup))
            except InputError as error:
                raise InputError(f"{self._file}, trial {trial.label}: {error}") from error

    def fingerprint(self, setup: Setup) -> bytes:
        """Gives what the user's files say, which must not change within a folder of trials."""
        trials = self.trials(setup.on_rig(0)).values() if self._file else ()
        brief: Any = {
            "exclude_defaults": True
        }  # So that a later release's new keys change nothing.
        said = [
            (
                t.label,
                t.seed,
                t.request.model_dump_json(**brief),
                t.table and t.table.model_dump_json(**brief),
            )
            for t in trials
        ]
        task = self._task_file.read_bytes() if self._task_file else b""
        return (repr(said).encode() if said else b"") + task

    def _is_judged_as_asked(self, request: Request) -> bool:
        """Says whether a user's task is held to a trial's request, and not only to its own test."""
        if isinstance(request, PickPlaceRequest):
            return request.goal is not None and (self._takes_goal or self._file is not None)
        return isinstance(request, HandoffRequest | GiveRequest)
