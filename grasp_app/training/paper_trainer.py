"""Trains the paper's network as its section 3.2 does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from grasp_app.cameras.images import read_image
from grasp_app.errors import InputError
from grasp_app.geometry import Array, unit
from grasp_app.perception.paper_head import NORMALISATIONS, STRIDE
from grasp_app.training.paper_network import PaperNetwork
from grasp_app.training.schedule import Schedule

VGG, _VGG_REVISION = "timm/vgg19.tv_in1k", "6ee3e2c532177d3b28c99c0eb12b069f160879c7"
NORMALISATION = "imagenet"
_SIGMA = 2.0  # Cells: the standard deviation of a belief map's peak, as in the paper.
_FIELD_RADIUS = 3.0  # Cells around a corner that its vector field covers, as in the paper.
# The standard deviations of the paper's augmentations.
_NOISE = 2.0  # Grey levels.
_CONTRAST = 0.2  # Of a factor about one.
_BRIGHTNESS = 0.2  # Of a factor about one.
_AT_ONCE = 4  # Pictures. A larger batch's gradients are added up in parts, to fit any memory.
# The indices of VGG-19's first ten convolutions.
_VGG_LAYERS = (0, 2, 5, 7, 10, 12, 14, 16, 19, 21)

Sample = tuple[Path, Array]
"""A sample is a picture's file, and the object's (instances, 9, 2) projected cuboids in it."""


@dataclass(frozen=True)
class Plan:
    """The options for training the paper's network."""

    stages: int = 6
    batch: int = 128
    rate: float = 1e-4
    height: int = 400
    """Taller pictures are scaled down to this many pixels, and a square is cut from each."""
    pretrained: bool = True


def targets(rng: np.random.Generator, cuboids: Array, side: int) -> tuple[Array, Array]:
    """Makes (9, side, side) belief maps and (16, side, side) fields from cuboids in cells."""
    beliefs, fields = np.zeros((9, side, side), "f4"), np.zeros((8, 2, side, side), "f4")
    cells = np.indices((side, side))[::-1]
    for cuboid in rng.permutation(cuboids):  # Where two vertices meet, one is taken at random.
        squares = ((cells - cuboid[..., None, None]) ** 2).sum(axis=1)
        beliefs = np.maximum(beliefs, np.exp(-squares / 2 / _SIGMA**2, dtype="f4"))
        inward = unit(cuboid[8] - cuboid[:8]).astype("f4")[..., None, None]
        fields = np.where(squares[:8, None] <= _FIELD_RADIUS**2, inward, fields)
    return beliefs, fields.reshape(16, side, side)


class PaperTrainer(Schedule):
    save_every = 50
    network: PaperNetwork

    def __init__(self, samples: Sequence[Sample], plan: Plan, checkpoint: Path) -> None:
        super().__init__(checkpoint)
        if plan.batch < self.processes:
            raise InputError(
                f"A batch of {plan.batch} cannot be shared by {self.processes} processes."
            )
        self._samples, self._plan = samples, plan
        self.network = PaperNetwork(plan.stages)
        self.network.initialise()
        if plan.pretrained and not checkpoint.is_file():
            self.network.vgg.load_state_dict(_imagenet_features(), strict=False)
        self.network.to(self.device)
        self.resume([torch.optim.Adam(self.network.parameters(), fused=True)])

    def _rate(self, steps: int) -> float:
        return self._plan.rate

    def _learn(self, rng: np.random.Generator) -> dict[str, float]:
        count, batch = len(self._samples), self._plan.batch
        epochs, places = np.divmod(self.step * batch + np.arange(batch), count)
        orders = {e: np.random.default_rng([1, e]).permutation(count) for e in set(epochs.tolist())}
        drawn = zip(epochs, places, rng.spawn(batch), strict=True)
        mine = [(orders[e][place], own) for e, place, own in drawn][self.rank :: self.processes]
        totals = np.zeros(2)
        for first in range(0, len(mine), _AT_ONCE):
            images, *wanted = self._tensors(mine[first : first + _AT_ONCE])
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
                stages = self.network(images)
            misses = [
                [
                    (predicted.float() - want).square().mean()
                    for predicted, want in zip(stage, wanted, strict=True)
                ]
                for stage in stages
            ]
            losses = torch.stack([torch.stack(stage) for stage in misses]).sum(dim=0)
            losses = losses * len(images) * self.processes / batch
            losses.sum().backward()
            totals += losses.tolist()
        return dict(zip(("beliefs", "fields"), totals.tolist(), strict=True))

    def _maps(self) -> dict[str, Array]:
        shown = [index for index, (_, cuboids) in enumerate(self._samples) if len(cuboids)][:4]
        images, wanted, _ = self._tensors([(index, np.random.default_rng(0)) for index in shown])
        mean, std = NORMALISATIONS[NORMALISATION]
        return {
            "pictures": (images.permute(0, 2, 3, 1).cpu().numpy() * std + mean).clip(0, 1),
            "belief maps, as labelled": wanted.amax(dim=1).cpu().numpy(),
            "belief maps of the last stage": self.network(images)[-1][0].amax(dim=1).cpu().numpy(),
        }

    def _tensors(self, drawn: Sequence[tuple[int, np.random.Generator]]) -> list[torch.Tensor]:
        columns = zip(
            *(self._example(rng, *self._samples[index]) for index, rng in drawn), strict=True
        )
        images, *maps = (torch.from_numpy(np.stack(column)).to(self.device) for column in columns)
        return [images.permute(0, 3, 1, 2), *maps]

    def _example(self, rng: np.random.Generator, file: Path, cuboids: Array) -> tuple[Array, ...]:
        image, side = read_image(file), self._plan.height // STRIDE * STRIDE
        if len(image) > self._plan.height:
            size = round(image.shape[1] * self._plan.height / len(image)), self._plan.height
            cuboids = (cuboids + 0.5) * size / image.shape[1::-1] - 0.5
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        left, top = rng.integers(np.maximum(np.subtract(image.shape[1::-1], side), 0) + 1)
        image = image[top : top + side, left : left + side].astype("f4")
        image = (image - image.mean()) * rng.normal(1, _CONTRAST) + image.mean()
        image = image * rng.normal(1, _BRIGHTNESS) + rng.normal(0, _NOISE, image.shape)
        image = np.pad(image, ((0, side - image.shape[0]), (0, side - image.shape[1]), (0, 0)))
        mean, std = NORMALISATIONS[NORMALISATION]
        image = ((image.clip(0, 255) / 255 - mean) / std).astype("f4")
        return image, *targets(rng, (cuboids - (left, top)) / STRIDE, side // STRIDE)


def _imagenet_features() -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download

    try:
        tensors = load_file(hf_hub_download(VGG, "model.safetensors", revision=_VGG_REVISION))
    except Exception as error:  # The hub's client has no common root for its errors.
        raise InputError(
            f"Could not download {VGG}, whose first ten layers the paper starts from. Give "
            "--no-pretrained to start from random weights."
        ) from error
    names = (f"{layer}.{part}" for layer in _VGG_LAYERS for part in ("weight", "bias"))
    return {name: tensors[f"features.{name}"] for name in names}
