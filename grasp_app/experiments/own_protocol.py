"""A user's protocol: a file of trials, each with a scene and a goal."""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from grasp_app.app.task_options import TaskOptions, refuse_foreign
from grasp_app.errors import InputError
from grasp_app.experiments.protocols import Trial
from grasp_app.files.documents import Section, read_yaml, refuse_newer, validate
from grasp_app.settings.layers import Settings
from sim.scene import Scene, read_scene

FORMAT_VERSION = 1
MAX_TRIALS = 10_000  # With their repeats. That many take over a day on one core.
_MAX_NAME = 50  # Characters, which in any script fit the 255 bytes of a file's name.
_NOT_IN_A_NAME = r'[\x00-\x1f/\\:*?"<>|]'  # Some disk refuses each of these.
_SEEDS_PER_RIG = 2**32  # As many as a name's checksum has values, so that no two rigs share one.


def _folder_name(name: str) -> str:
    """Spells a name in one way, however an editor has saved its accents and spaces."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not 0 < len(name) <= _MAX_NAME or re.search(_NOT_IN_A_NAME, name):
        limits = f'use 1 to {_MAX_NAME} characters, and none of / \\ : * ? " < > |'
        raise ValueError(f"'{name:.70}' names a folder: {limits}")
    return name


Name = Annotated[str, AfterValidator(_folder_name)]
Repeats = Annotated[int, Field(ge=1, le=1000)]
TaskName = Literal["pick_place", "handoff", "follow", "tidy", "clear"]


class Entry(TaskOptions):
    """One trial. The keys that it inherits mean what the command line's options do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Name | None = None
    group: str | None = None
    scene: Any = None
    """This is a scene, or the name of its file."""
    seed: Annotated[int, Field(ge=0, lt=_SEEDS_PER_RIG)] | None = None
    repeats: Repeats | None = None
    task: TaskName | None = None


class ProtocolFile(Section):
    format_version: Literal[1] = 1
    task: TaskName = "pick_place"
    repeats: Repeats = 1
    """These two hold for each trial that does not say otherwise."""
    trials: Annotated[list[Entry], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_not_huge(self) -> Self:
        if sum(entry.repeats or self.repeats for entry in self.trials) > MAX_TRIALS:
            raise ValueError(f"with their repeats, the trials are over the limit of {MAX_TRIALS}")
        return self


def read_trials(file: Path, rig: int, settings: Settings) -> list[Trial]:
    data = read_yaml(file)
    refuse_newer(data.get("format_version"), FORMAT_VERSION, file)
    protocol, trials = validate(ProtocolFile, data, file), dict[str, Trial]()
    for number, entry in enumerate(protocol.trials, 1):
        try:
            for trial in _trials(entry, f"trial{number}", protocol, file.parent, rig, settings):
                if trials.setdefault(trial.label.casefold(), trial) is not trial:
                    raise InputError(f"Another trial is called '{trial.label}' too.")
        except InputError as error:
            raise InputError(f"{file}, trial {entry.name or number}: {error}") from error
    return list(trials.values())


def _trials(
    entry: Entry,
    usual_name: str,
    protocol: ProtocolFile,
    folder: Path,
    rig: int,
    settings: Settings,
) -> Iterator[Trial]:
    name, scene = entry.name or usual_name, _scene(entry.scene, folder)
    settings = scene.laid_over(settings) if scene else settings  # It may add bins and surfaces.
    task, spell = entry.task or protocol.task, "`{}`".format
    refuse_foreign(task, entry.model_dump(exclude_defaults=True), spell)
    request = entry.request(task, settings, spell, folder)
    # A seed comes from the name, so that a trial stays the same wherever it stands in the file.
    first = zlib.crc32(name.encode()) if entry.seed is None else entry.seed
    for repeat in range(entry.repeats or protocol.repeats):
        label = f"{name}-{repeat + 1}" if repeat else name
        seed = first + repeat + (rig * _SEEDS_PER_RIG if entry.seed is None else 0)
        yield Trial(label, entry.group or entry.name or request.name, request, seed, table=scene)


def _scene(given: object, folder: Path) -> Scene | None:
    if given is None or isinstance(given, str):
        return read_scene(folder / Path(given).expanduser()) if given else None
    scene = validate(Scene, {"objects": given} if isinstance(given, list) else given, "`scene`")
    objects = [
        each.model_copy(update={"mesh": each.mesh and (folder / each.mesh).resolve()})
        for each in scene.objects
    ]
    return scene.model_copy(update={"objects": objects})
