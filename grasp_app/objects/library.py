"""Keeps the objects that a user has added. Each joins the library whole, or not at all."""

import re
import shutil
import tempfile
import zlib
from collections.abc import Collection
from pathlib import Path

from grasp_app.errors import InputError
from grasp_app.files.documents import write_yaml
from grasp_app.files.folders import appearing_whole, data_folder
from grasp_app.objects.catalogue import (
    MESH_FILE,
    OWN_IDS,
    SPEC_FILE,
    ObjectFile,
    find_object,
    known_objects,
    library_folder,
)
from grasp_app.objects.meshes import Mesh, write_mesh


def free_name(name: str, reserved: Collection[str] = ()) -> str:
    """Gives a new object's name in lower case, or refuses one that is taken or unusable."""
    name = name.strip().lower()
    taken = {
        each for known in known_objects().values() for each in (known.name, known.spec.ycb_name)
    }
    if name in taken or name in reserved:
        raise InputError(
            f"The name '{name}' is taken. Choose another, or if it is one of yours, run "
            f"`run-robot objects --remove {name}` first."
        )
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise InputError(
            f"'{name}' cannot name a file and a ROS topic. Use up to 40 of a-z, 0-9 and _, "
            "starting with a letter."
        )
    return name


def free_id(name: str, wanted: int | None) -> int:
    """Gives a new object's BOP id: the `wanted` one, or else one that follows from its name.

    The same name then has the same id on another machine, so that data sets can be moved.
    The ids of the mug, mouse and stapler may be taken: no published data set means those by them.
    """
    taken = {
        known.spec.bop_id: known.name for known in known_objects().values() if not known.spec.kind
    }
    if wanted in taken:
        raise InputError(
            f"The BOP id {wanted} belongs to the {taken[wanted]}. Leave it out, and give "
            f"`evaluate` the option `--id {wanted}={name}`."
        )
    first = zlib.crc32(name.encode()) % len(OWN_IDS)
    return wanted or next(n for n in (*OWN_IDS[first:], *OWN_IDS) if n not in taken)


def write_object(folder: Path, spec: ObjectFile, scan: Mesh) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with appearing_whole(folder / MESH_FILE) as partial:
        write_mesh(partial, scan)
    write_yaml(folder / SPEC_FILE, spec.model_dump(mode="json", exclude_none=True))


def admit(folder: Path) -> Path:
    """Copies a finished object's folder into the library, and gives the copy's path."""
    with appearing_whole(target := library_folder() / free_name(folder.name)) as partial:
        shutil.copytree(folder, partial)
    return target


def remove(name: str) -> Path:
    """Moves an object out of the library, and gives its new folder.

    It is not deleted, because teaching it took time and old records need it.
    """
    folder = library_folder() / name.strip().lower()
    if not (folder.parent == library_folder() and (folder / SPEC_FILE).is_file()):
        raise InputError(f"The {find_object(name).name} is built in, and cannot be removed.")
    (attic := data_folder() / "removed_objects").mkdir(exist_ok=True)
    return folder.rename(Path(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=attic)) / folder.name)
