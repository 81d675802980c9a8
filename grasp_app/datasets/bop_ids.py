"""Decides which object each id of a BOP data set stands for.

Each data set numbers its own: 5 is the mustard bottle in YCB-Video, and a watering can in LineMOD.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grasp_app.datasets.bop_files import Model, Truths, read_models, read_table, root_and_split
from grasp_app.errors import InputError
from grasp_app.files.documents import read_yaml
from grasp_app.objects.catalogue import OWN_IDS, Catalogue, KnownObject, find_object, known_objects

_YCB_VIDEO_IDS = range(1, 22)
_OTHER_DATA_SETS = {
    "handal", "hb", "hbs", "hope", "hopev2", "hot3d", "icbin", "icmi", "ipd", "itodd", "itoddmv",
    "lm", "lmo", "ruapc", "tless", "tudl", "tyol", "xyzibd",
}  # fmt: skip
_SAME_SIZE = 0.05  # Two scans of one object differ by less than this share.


@dataclass(frozen=True)
class Numbering:
    objects: dict[int, KnownObject]
    remark: str = ""
    """What was assumed or left out, for the user to read."""
    is_foreign: bool = False
    """Whether the built-in objects are left out, because their ids mean other things here."""


def given_numbering(pairs: Iterable[str]) -> Numbering:
    """Parses the user's own pairs of an id and an object, such as `5=can`."""
    objects: dict[int, KnownObject] = {}
    for pair in pairs:
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*=(.+)", pair)):
            raise InputError(f"'{pair}' is not an id and an object. Write such as 5=mustard.")
        number, known = int(match[1]), find_object(match[2])
        if number in objects or known in objects.values():
            raise InputError(f"'{pair}' repeats an id or an object. Give each once.")
        objects[number] = known
    return Numbering(objects)


def numbering_of(scenes: Sequence[Path], catalogue: Catalogue | None = None) -> Numbering:
    """Decides which objects the ids in these scenes stand for.

    An added object has the id that its user gave it. The built-in ones have theirs, unless the data
    set shows that it numbers other things.
    """
    objects = list((catalogue or known_objects()).values())
    everything = {known.spec.bop_id: known for known in objects}
    root, models = root_and_split(scenes[0])[0], read_models(scenes[0])
    if (recipe := scenes[0].resolve().parent / "recipe.yaml").is_file():  # `generate` made it.
        subjects = read_yaml(recipe).get("objects") or ()
        objects.sort(key=lambda known: (known.name in subjects, not known.folder))
        return Numbering({known.spec.bop_id: known for known in objects})
    if models:
        objection = _size_objection(models, everything)
    elif (name := re.split(r"[-_]", root.name.lower())[0]) in _OTHER_DATA_SETS:
        objection = f"it is named as BOP's '{name}'"
    else:
        objection = _id_objection(scenes, everything)
    if objection:
        added = {number: known for number, known in everything.items() if known.folder}
        return Numbering(added, f"{root} does not have YCB-Video's ids: {objection}.", True)
    assumed = f"{root} has no models_info.json, so its ids are taken for YCB-Video's and ours."
    return Numbering(everything, "" if models or root.name.lower() == "ycbv" else assumed)


def _size_objection(models: dict[int, Model], objects: dict[int, KnownObject]) -> str | None:
    for number in sorted(models.keys() & objects.keys()):
        model, known = models[number], objects[number]
        if known.folder:
            continue
        theirs = model.diameter, model.size_x, model.size_y, model.size_z
        ours = 1000 * np.array([known.scan.diameter, *known.scan.size])
        if any(a and abs(a / b - 1) > _SAME_SIZE for a, b in zip(theirs, ours, strict=True)):
            return f"by its models_info.json, object {number} is not the size of the {known.name}"
    return None


def _id_objection(scenes: Sequence[Path], objects: dict[int, KnownObject]) -> str | None:
    for scene in scenes:
        for truths in read_table(Truths, scene / "scene_gt.json").values():
            for number in (truth.obj_id for truth in truths):
                if not any(number in ids for ids in (_YCB_VIDEO_IDS, OWN_IDS, objects)):
                    return f"it has an object {number}, and theirs end at {_YCB_VIDEO_IDS[-1]}"
    return None
