"""A user's protocol: a file of trials, each with a scene and a goal."""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, RootModel, model_validator

from grasp_app.app.requests import AnyRequest, Request
from grasp_app.errors import InputError
from grasp_app.experiments.protocols import Trial
from grasp_app.files.documents import PoseSection, Section, read_yaml, refuse_newer, validate
from grasp_app.files.units import parse_numbers
from grasp_app.grasping import layouts
from grasp_app.grasping.goals import Onto, goal_from, into_bin
from grasp_app.objects.catalogue import find_object, known_objects
from grasp_app.objects.measured import UNKNOWN_THING
from grasp_app.settings.layers import Settings
from sim.scene import Scene, read_scene

FORMAT_VERSION = 1
MAX_TRIALS = 10_000  # With their repeats. That many take over a day on one core.
_MAX_NAME = 50  # Characters, which in any script fit the 255 bytes of a file's name.
_NOT_IN_A_NAME = r'[\x00-\x1f/\\:*?"<>|]'  # Some disk refuses each of these.
_SEEDS_PER_RIG = 2**32  # As many as a name's checksum has values, so that no two rigs share one.


def _numbers(value: object) -> object:
    """Takes `0.6,-0.15` too, as on the command line."""
    try:
        return parse_numbers(value, (2, 3), "X,Y") if isinstance(value, str) else value
    except InputError as error:
        raise ValueError(str(error)) from error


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


class Entry(Section):
    """One trial. The keys from `object` on mean what the command line's options do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Name | None = None
    group: str | None = None
    scene: Any = None
    """This is a scene, or the name of its file."""
    seed: Annotated[int, Field(ge=0, lt=_SEEDS_PER_RIG)] | None = None
    repeats: Repeats | None = None
    task: TaskName | None = None
    object: str | None = None
    to: (
        Annotated[list[float], BeforeValidator(_numbers), Field(min_length=2, max_length=3)] | None
    ) = None
    yaw_deg: float | None = None
    onto: str | None = None
    into: str | None = None
    pose: PoseSection | None = None
    near: Annotated[tuple[float, float], BeforeValidator(_numbers)] | None = None
    upright: bool = False
    give: bool = False
    leader: str | None = None
    layout: str | None = None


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


class _AnyRequest(RootModel[AnyRequest]):
    pass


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
    request = _request(entry, entry.task or protocol.task, folder, settings)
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


def _request(entry: Entry, task: str, folder: Path, settings: Settings) -> Request:
    given = entry.model_dump(exclude_defaults=True, exclude={"name", "group", "scene", "seed"})
    options = {key: value for key, value in given.items() if key not in ("repeats", "task")}
    if foreign := options.keys() - _OPTIONS[task]:
        raise InputError(f"`{min(foreign)}` does not apply to the task {task}.")
    name = options.pop("object", getattr(settings.tasks, task, settings.tasks.pick_place))
    fields: dict[str, Any] = {"kind": task}
    if task == "clear":
        bins = settings.workcell.bins
        into = entry.into or next(iter(bins), "tray")
        fields["into"] = into_bin(settings.workcell, into).name if bins else into
    elif task == "tidy":
        file = folder / entry.layout if entry.layout else layouts.DEFAULT
        fields["layout"] = layouts.read_layout(file, settings)
    else:
        name = name if isinstance(name, str) else name.object
        is_unknown = name.strip().lower() == "unknown" and "unknown" not in known_objects()
        is_unknown &= task == "pick_place"
        fields["name"] = UNKNOWN_THING if is_unknown else find_object(name).name
        fields["kind"] = "unknown" if is_unknown else "give" if entry.give else task
    if task == "follow":
        fields["leader"] = find_object(entry.leader or settings.tasks.follow.leader).name
    if task == "pick_place":
        fields |= _goal(entry, settings)
    if fields["kind"] == "unknown" and "to" in fields and fields["to"].yaw is not None:
        raise InputError("An unknown thing has no front to turn. Give only an x and a y.")
    return validate(_AnyRequest, fields, "Its task").root


_OPTIONS = {
    "pick_place": {"object", "to", "yaw_deg", "onto", "into", "pose", "near", "upright"},
    "handoff": {"object", "give"},
    "follow": {"object", "leader"},
    "tidy": {"layout"},
    "clear": {"into"},
}


def _goal(entry: Entry, settings: Settings) -> dict[str, Any]:
    """Gives the fields of a request that say which copy is to go where."""
    to, yaws = entry.to or [], [] if entry.yaw_deg is None else [entry.yaw_deg]
    if len(yaws := to[2:] + yaws) > 1:
        raise InputError("Give the yaw either in `to` or as `yaw_deg`.")
    any_object = find_object(settings.tasks.pick_place.object)
    pose = entry.pose.pose if entry.pose else None
    yaw_deg = yaws[0] if yaws else None
    goal = goal_from(
        settings.workcell, any_object, to[:2] or None, yaw_deg, entry.onto, entry.into, pose
    )
    if entry.upright and pose:
        raise InputError("A pose already says which way up the object ends. Leave out `upright`.")
    support = "onto" if isinstance(goal, Onto) else "surface"
    fields = {"to": to and goal, support: entry.onto and getattr(goal, "name", None)}
    fields |= {key: getattr(entry, key) for key in ("into", "pose", "near", "upright")}
    return {key: value for key, value in fields.items() if value}
