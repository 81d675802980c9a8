"""The segmenter's network in PyTorch, and its training."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from grasp_app.geometry import Array
from grasp_app.perception import backbone
from grasp_app.perception.segmenter import CELLS
from grasp_app.training.export import write_onnx
from grasp_app.training.head_network import Block
from grasp_app.training.stored_examples import minimise

INPUTS = ("features", "likeness", "pixels")
_WIDTH, _FINE = 96, 16
_MISS_COST = 2.0  # A thing that is missed gets hit, and a false one only costs another look.


class SegmenterNetwork(nn.Module):
    """Its inputs are (batch, rows, columns, channels). It gives the log odds of a thing."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = nn.Sequential(
            nn.LayerNorm(backbone.CHANNELS), nn.Dropout(0.1), nn.Linear(backbone.CHANNELS, _WIDTH)
        )
        self.likeness = nn.Linear(len(backbone.LAYERS), _WIDTH)
        self.pixels = nn.Sequential(
            nn.Conv2d(4, _FINE, 4, 2, 1), nn.ReLU(), nn.Conv2d(_FINE, _FINE, 3, 1, 1), nn.ReLU()
        )
        self.down = nn.Conv2d(_FINE, _WIDTH, CELLS, CELLS)
        self.coarse = nn.Sequential(*(Block(_WIDTH, 3, 2 * _WIDTH) for _ in range(3)))
        self.up = nn.Sequential(nn.Conv2d(_WIDTH, _FINE * CELLS**2, 1), nn.PixelShuffle(CELLS))
        self.fine = nn.Sequential(
            nn.Conv2d(2 * _FINE, _FINE, 3, 1, 1),
            nn.ReLU(),
            nn.Conv2d(_FINE, _FINE, 3, 1, 1),
            nn.ReLU(),
            nn.Conv2d(_FINE, 1, 1),
        )

    def forward(self, features: Tensor, likeness: Tensor, pixels: Tensor) -> Tensor:
        detail = self.pixels(pixels.permute(0, 3, 1, 2))
        cells = self.entry(features) + self.likeness(5 * (likeness - 0.6))
        cells = self.coarse(cells + self.down(detail).permute(0, 2, 3, 1))
        odds: Tensor = self.fine(torch.cat([self.up(cells.permute(0, 3, 1, 2)), detail], dim=1))
        return odds[:, 0]

    def save(self, file: Path) -> None:
        rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
        shapes = (6, 7, backbone.CHANNELS), (6, 7, len(backbone.LAYERS)), (48, 56, 4)
        write_onnx(
            self,
            tuple(torch.zeros(1, *shape) for shape in shapes),
            file,
            {"backbone": backbone.NAME},
            input_names=list(INPUTS),
            dynamic_shapes=[{1: k * rows, 2: k * columns} if k > 1 else {1: rows, 2: columns}
                            for k in (1, 1, 2 * CELLS)],
        )  # fmt: skip


def train(
    network: SegmenterNetwork, examples: list[Mapping[str, Array]], steps: int
) -> Iterator[float]:
    """Yields each step's loss. An example has the inputs, and for each cell the share of it that
    is a `thing` and the share that is `judged`: a thing or the table."""

    def loss(batch: Mapping[str, Tensor]) -> Tensor:
        odds = network(*(batch[name] for name in INPUTS))
        return functional.binary_cross_entropy_with_logits(
            odds, batch["thing"], batch["judged"], pos_weight=torch.tensor(_MISS_COST)
        )

    return minimise(loss, network, examples, steps)
