"""Imports NVIDIA DOPE's checkpoints, and its `config_pose.yaml`."""

import pickle
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pydantic
import torch

from grasp_app.errors import InputError
from grasp_app.files.documents import Size, read_yaml, validate
from grasp_app.files.folders import refuse_file
from grasp_app.objects import library
from grasp_app.objects.catalogue import KnownObject, find_object
from grasp_app.perception.paper_head import STRIDE, Thresholds
from grasp_app.settings.layers import Settings
from grasp_app.teaching.describe_object import describe_cuboid
from grasp_app.training.paper_network import PaperNetwork
from sim.props import PROPS

_SAME_SIZE = 0.1  # The share by which a side may differ from ours. More is another object or frame.
_MAX_BYTES = 2_000_000_000  # Ten times the size of DOPE's checkpoints.


@dataclass(frozen=True)
class Checkpoint:
    """One of DOPE's weight files, with the settings that its configuration gives it."""

    file: Path
    name: str
    size: Size | None = None
    """The object's size along DOPE's x, y and z, in metres."""
    height: int = 400
    """The height, in pixels, to which pictures are scaled down for the network."""
    thresholds: Thresholds = field(default_factory=Thresholds)


@dataclass(frozen=True)
class Conventions:
    """The conventions that a checkpoint was trained with, which its file does not record."""

    normalisation: str
    peak_offset: float


class _Config(pydantic.BaseModel, allow_inf_nan=False):
    """The keys of `config_pose.yaml` that name weights and sizes. The others are ignored here."""

    weights: dict[str, str]
    dimensions: dict[str, Size] = {}
    downscale_height: int = pydantic.Field(500, ge=STRIDE)


def read_config(file: Path, names: list[str], weights: Path | None) -> list[Checkpoint]:
    """Lists the checkpoints of the named objects, or else of all that the file enables.

    `weights`, if given, is used in place of the file that the configuration names.
    """
    data = read_yaml(file)
    config = validate(_Config, data | {"weights": data.get("weights") or {}}, file)
    thresholds = validate(Thresholds, data, file)
    listed = {**config.dimensions, **config.weights}
    checkpoints = []
    for name in names or config.weights:
        # DOPE tells `mustard` from `Mustard`, so only an exact name will do where both are there.
        alike = [each for each in listed if each.lower() == name.lower()]
        if not (key := name if name in listed else alike[0] if len(alike) == 1 else None):
            raise InputError(f"{file} has no '{name}'. It has: {', '.join(listed)}.")
        size = config.dimensions.get(key)
        metres = size and (size[0] / 100, size[1] / 100, size[2] / 100)
        found = weights or _find_weights(file, key, config.weights.get(key))
        checkpoints.append(Checkpoint(found, key, metres, config.downscale_height, thresholds))
    if not checkpoints:
        raise InputError(f"{file} enables no object: its `weights` is empty.")
    return checkpoints


def _find_weights(config: Path, name: str, url: str | None) -> Path:
    """Finds weights such as `package://dope/weights/x.pth` above or beside the configuration."""
    if url is None:
        raise InputError(f"{config} gives no weights for '{name}'.")
    path = url.split("/", 3)[-1] if url.startswith("package://") else url.removeprefix("file://")
    places = [folder / path for folder in config.resolve().parents[:4]]
    places.append(config.parent / Path(path).name)
    if not (found := next((place for place in places if place.is_file()), None)):
        raise InputError(
            f"The weights of '{name}', {url}, are not near {config}. Put them beside it."
        )
    return found


def read_checkpoint(file: Path) -> PaperNetwork:
    """Loads a checkpoint's tensors. Any code that the pickle holds is refused, not run."""
    if file.is_file() and file.stat().st_size > _MAX_BYTES:
        raise InputError(f"{file} is over the limit of 2 GB; DOPE's checkpoints are 200 MB.")
    try:
        tensors = torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{file} is not a checkpoint, or holds Python objects that loading would run. Save "
            "only the network's `state_dict()`."
        ) from error
    except (RuntimeError, EOFError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{file} is damaged or cut short. Download it again.") from error
    if isinstance(tensors, dict):
        tensors = tensors.get("state_dict") or tensors.get("model_state_dict") or tensors
    if not isinstance(tensors, dict) or not all(
        isinstance(t, torch.Tensor) for t in tensors.values()
    ):
        raise InputError(f"{file} does not hold a network's tensors.")
    names = [str(name).removeprefix("module.") for name in tensors]
    stages = [
        stage for stage in range(1, 7) if any(name.startswith(f"m{stage}_") for name in names)
    ]
    network = PaperNetwork(max(stages, default=6))
    network.load(dict(zip(names, tensors.values(), strict=True)))
    return network


def import_checkpoint(
    checkpoint: Checkpoint, rename: str | None, conventions: Conventions, mass: float | None,
    out: Path, settings: Settings,
) -> tuple[str, Path, bool]:  # fmt: skip
    """Gives the object's name, the network's file, and whether the object is new."""
    known: KnownObject | None = None
    with suppress(InputError):
        known = find_object(rename or checkpoint.name)
    name = known.name if known else library.free_name(rename or checkpoint.name, PROPS)
    if known and checkpoint.size and np.abs(checkpoint.size / known.size - 1).max() > _SAME_SIZE:
        raise InputError(
            f"DOPE's '{checkpoint.name}' measures {np.round(checkpoint.size, 3).tolist()} m along "
            f"x, y and z, and our '{name}' {known.size.round(3).tolist()}. Import it alone, with "
            "--object and another --name."
        )
    if not known and checkpoint.size is None:
        raise InputError(
            f"'{name}' is new, so its size is needed: give --size as width x height x depth, or "
            "--dope-config. If you have its mesh, run `add-object` first."
        )
    network = read_checkpoint(checkpoint.file)

    def save(file: Path) -> None:
        network.save(
            file,
            name,
            conventions.normalisation,
            conventions.peak_offset,
            checkpoint.height,
            checkpoint.thresholds,
            checkpoint.name,
        )

    if known:
        refuse_file(out)
        if (file := out / f"{name}.onnx").exists():
            raise InputError(f"{file} is there already. Remove it, or give another --out.")
        save(file)
        return name, file, False
    description = describe_cuboid(name, np.array(checkpoint.size), mass, settings)
    with tempfile.TemporaryDirectory() as scratch:
        library.write_object(folder := Path(scratch) / name, description.spec, description.scan)
        save(folder / f"{name}.onnx")
        return name, library.admit(folder) / f"{name}.onnx", True
