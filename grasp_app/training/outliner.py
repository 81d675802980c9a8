"""The outliner's network in PyTorch, and its training."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from grasp_app.geometry import Array
from grasp_app.perception import backbone
from grasp_app.perception.outliner import CONTRASTS
from grasp_app.perception.segmenter import CELLS
from grasp_app.training.export import write_onnx
from grasp_app.training.head_network import Block
from grasp_app.training.stored_examples import minimise

_WIDTH, _FINE = 64, 16  # Channels for each patch and for each cell: few, to train in minutes.
_MISS_COST = 2.0  # Against a false mark. Arms and outlines are rare, and a miss does more harm.
_DROPOUT = 0.2  # Of the features, so that no detail of drawn people is relied on.


class OutlinerNetwork(nn.Module):
    """Its inputs are (batch, rows, columns, channels). It gives the log odds of a person, an arm
    and an outline, as (batch, 3, rows, columns)."""

    def __init__(self) -> None:
        super().__init__()
        self.people = nn.Sequential(Block(_WIDTH, 3, 2 * _WIDTH), nn.Linear(_WIDTH, 2))
        self.entry = nn.Linear(backbone.CHANNELS, 2 * _WIDTH)
        self.coarse = nn.Sequential(*(Block(_WIDTH, 3, 2 * _WIDTH) for _ in range(2)))
        self.contrasts = nn.Sequential(nn.Conv2d(CONTRASTS, _FINE, 3, 1, 1), nn.ReLU())
        self.down = nn.Conv2d(_FINE, _WIDTH, CELLS, CELLS)
        self.up = nn.Sequential(nn.Conv2d(_WIDTH, _FINE * CELLS**2, 1), nn.PixelShuffle(CELLS))
        self.fine = nn.Sequential(
            nn.ReLU(), nn.Conv2d(_FINE, _FINE, 3, 1, 1), nn.ReLU(), nn.Conv2d(_FINE, 1, 3, 1, 1)
        )

    def forward(self, features: Tensor, contrasts: Tensor) -> Tensor:
        if self.training:
            kept = functional.dropout(torch.ones_like(features[:, :1, :1]), _DROPOUT)
            features = features * kept
        for_people, for_outlines = self.entry(features).chunk(2, dim=-1)
        # People are told by the features alone, which carry over from drawings to photographs.
        people = self.people(for_people).permute(0, 3, 1, 2)
        people = functional.interpolate(people, scale_factor=CELLS, mode="bilinear")
        detail = self.contrasts(contrasts.permute(0, 3, 1, 2))
        cells = self.coarse(for_outlines + self.down(detail).permute(0, 2, 3, 1))
        return torch.cat([people, self.fine(self.up(cells.permute(0, 3, 1, 2)) + detail)], dim=1)

    def save(self, file: Path) -> None:
        rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
        shapes = (6, 7, backbone.CHANNELS), (6 * CELLS, 7 * CELLS, CONTRASTS)
        write_onnx(
            self,
            tuple(torch.zeros(1, *shape) for shape in shapes),
            file,
            {"backbone": backbone.NAME},
            input_names=["features", "contrasts"],
            dynamic_shapes=[{1: rows, 2: columns}, {1: CELLS * rows, 2: CELLS * columns}],
        )


def train(
    network: OutlinerNetwork, examples: list[Mapping[str, Array]], steps: int
) -> Iterator[float]:
    """Yields each step's loss. An example has the inputs, and each cell's share of `person`, `arm`
    and `outline`. Outlines count only where it is `drawn`: those in a photograph are unknown."""

    def loss(batch: Mapping[str, Tensor]) -> Tensor:
        odds = network(batch["features"], batch["contrasts"])
        truth = torch.stack([batch["person"], batch["arm"], batch["outline"]], dim=1)
        everywhere = torch.ones_like(batch["drawn"])
        weights = torch.stack([everywhere, everywhere, batch["drawn"]], dim=1)
        return functional.binary_cross_entropy_with_logits(
            odds, truth, weights, pos_weight=torch.tensor(_MISS_COST)
        )

    return minimise(loss, network, examples, steps)
