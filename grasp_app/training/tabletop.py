"""The networks of "Detection, Recognition and Pose Estimation of Tabletop Objects", a baseline.

A two-layer network recognises the class. For each class, a five-layer network tells eight
directions apart.
"""

import copy
import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from grasp_app.cameras.images import images_in, read_channel, read_image
from grasp_app.errors import InputError
from grasp_app.files.documents import refuse_newer
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array

FORMAT_VERSION = 1
DIRECTIONS = 8  # The paper turns each object in steps of 45°.
_SIZE = 320, 240  # px. The paper halves its pictures.
_BATCH = 16  # Pictures.
# The share of each side by which a copy is shifted, so that place is not learned.
_MAX_SHIFT = 0.12
_HELD_BACK = 0.1  # The share of the samples that is kept for validation, as in the paper.


@dataclass(frozen=True)
class Photograph:
    file: Path
    direction: int
    """The direction that the object faces, from 0 to 7 for the file name's A1 to A8."""
    height: int
    """The camera's height, 1 or 2 for the file name's H1 or H2."""

    @property
    def kind(self) -> str:
        return self.file.parent.name


def read_folder(folder: Path) -> list[Photograph]:
    """Lists the pictures in each class's subfolder. They have names such as `mug3_A5_H1.png`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    classes = sorted(
        f for f in folder.iterdir() if f.is_dir() and not f.name.startswith((".", "_"))
    )
    photographs = []
    for file in (file for each in classes for file in images_in(each)):
        direction, height = (
            re.findall(rf"(?<![a-z]){mark}(?!\d)", file.stem.lower())
            for mark in ("a([1-8])", "h([12])")
        )
        if len(direction) != 1 or len(height) != 1:
            raise InputError(f"{file} must have one of A1 to A8, and H1 or H2, in its name.")
        photographs.append(Photograph(file, int(direction[0]) - 1, int(height[0])))
    if not photographs:
        raise InputError(f"{folder} has no folder of pictures. Make one for each class.")
    return photographs


def _grey(file: Path, masked: bool = False) -> Array:
    """Reads a picture as the networks take it. Any mask has the same name in `masks` beside it."""
    image = cv2.cvtColor(read_image(file), cv2.COLOR_RGB2GRAY)
    if masked and (mask := next(file.parent.glob(f"masks/{glob.escape(file.stem)}.*"), None)):
        if (inside := read_channel(mask)).shape != image.shape:
            raise InputError(f"{mask} is not the size of its picture.")
        image = image * (inside > inside.max() / 2)
    return cv2.resize(image, _SIZE, interpolation=cv2.INTER_AREA)


def _network(
    widths: Sequence[int], first_kernel: int, dropout: float, outputs: int
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index, (before, after) in enumerate(pairwise((1, *widths))):
        kernel = 3 if index else first_kernel
        layers += [nn.Conv2d(before, after, kernel, padding="same"), nn.MaxPool2d(2), nn.ReLU()]
    cells = (_SIZE[0] >> len(widths)) * (_SIZE[1] >> len(widths))
    dense = (
        nn.Linear(widths[-1] * cells, 300),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(300, outputs),
    )
    network = nn.Sequential(*layers, nn.Flatten(), *dense)
    for weight in (p for p in network.parameters() if p.ndim == 4):  # Three times as quick.
        weight.data = weight.data.to(memory_format=torch.channels_last)
    return network


def _logits(network: nn.Module, images: Array) -> Tensor:
    inputs = (torch.from_numpy(images)[:, None] / 255).contiguous(memory_format=torch.channels_last)
    with torch.autocast(
        "cpu", torch.bfloat16, enabled=torch.cpu.get_capabilities().get("avx512_bf16", False)
    ):
        logits: Tensor = network(inputs)
    return logits.float()


def _fit(
    network: nn.Module, images: Array, labels: Array, epochs: int, shifts: int, rate: float
) -> Iterator[None]:
    """Trains a network, yields after each epoch, and keeps the epoch that validates best.

    Each picture comes `shifts` times in an epoch, and is shifted at random if that is more than
    once.
    """
    rng = np.random.default_rng(0)
    picks = rng.permutation(np.arange(len(images)).repeat(shifts))
    offsets = (rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, (len(picks), 2)) * _SIZE * (shifts > 1)).round()

    def batch(rows: Array) -> tuple[Tensor, Tensor]:
        moved = [
            cv2.warpAffine(images[picks[r]], np.column_stack([np.eye(2), offsets[r]]), _SIZE)
            for r in rows
        ]
        return _logits(network, np.stack(moved)), torch.from_numpy(labels[picks[rows]])

    validation, training = np.split(np.arange(len(picks)), [max(round(_HELD_BACK * len(picks)), 1)])
    optimiser, best = (
        torch.optim.RMSprop(network.parameters(), rate, alpha=0.9),
        (-1, network.state_dict()),
    )
    for _ in range(epochs):
        network.train()
        for rows in np.array_split(rng.permutation(training), -(-len(training) // _BATCH)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(*batch(rows)).backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            parts = map(batch, np.array_split(validation, -(-len(validation) // _BATCH)))
            right = sum(int((logits.argmax(dim=1) == wanted).sum()) for logits, wanted in parts)
        best = (right, copy.deepcopy(network.state_dict())) if right >= best[0] else best
        yield None
    network.load_state_dict(best[1])


class Baseline(nn.Module):
    def __init__(self, kinds: Sequence[str]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.kinds = list(kinds)
        self.recogniser = _network((64, 32), 3, 0.0, len(kinds))
        self.directions = nn.ModuleList(
            _network((16, 32, 64, 70, 80), 5, 0.3, DIRECTIONS) for _ in kinds
        )
        self.eval()

    def learn(self, photographs: Sequence[Photograph], epochs: int, shifts: int) -> Iterator[None]:
        """Trains all the networks, and yields after each epoch.

        The recogniser gets three times as many epochs, on pictures that are not masked.
        """
        labels = np.array([self.kinds.index(each.kind) for each in photographs])
        whole = np.stack([_grey(each.file) for each in photographs])
        yield from _fit(self.recogniser, whole, labels, 3 * epochs, 1, 1e-4)
        for kind, network in zip(self.kinds, self.directions, strict=True):
            own = [each for each in photographs if each.kind == kind]
            masked = np.stack([_grey(each.file, masked=True) for each in own])
            yield from _fit(
                network, masked, np.array([each.direction for each in own]), epochs, shifts, 1e-3
            )

    @torch.no_grad()
    def kind_of(self, file: Path) -> str:
        return self.kinds[int(_logits(self.recogniser, _grey(file)[None]).argmax())]

    @torch.no_grad()
    def direction_of(self, file: Path, kind: str) -> int:
        if kind not in self.kinds:
            raise InputError(
                f"The baseline was not trained on '{kind}', but on {', '.join(self.kinds)}."
            )
        return int(
            _logits(
                self.directions[self.kinds.index(kind)], _grey(file, masked=True)[None]
            ).argmax()
        )

    def save(self, file: Path) -> None:
        about = {"format_version": str(FORMAT_VERSION), "kinds": "/".join(self.kinds)}
        with appearing_whole(file) as partial:
            save_file({k: v.contiguous() for k, v in self.state_dict().items()}, partial, about)

    @classmethod
    def load(cls, file: Path) -> "Baseline":
        try:
            with safe_open(file, "pt") as stored:
                about = stored.metadata() or {}
            refuse_newer(int(about["format_version"]), FORMAT_VERSION, file)
            baseline = cls(about["kinds"].split("/"))
            baseline.load_state_dict(load_file(file))
        except (SafetensorError, KeyError, RuntimeError, OSError, ValueError) as error:
            raise InputError(
                f"{file} is missing, or is not what `baseline train` wrote."
            ) from error
        return baseline
