"""Defines an object's head in PyTorch, and saves and loads it as ONNX."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from grasp_app.errors import InputError
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception import backbone, heads
from grasp_app.training.export import write_onnx

# The head is kept narrow, because one runs for each object on every picture.
_WIDTH = 160  # Channels for each of the backbone's patches.
_FINE_WIDTH = 96  # Channels for each cell, which is a quarter of a patch.
_EMBEDDING = 96  # Channels from which a cell's maps and its landmark are read.
_MAPS = 1 + 9 + 16 + 2  # The mask, the belief maps, the vector fields and the offset to the centre.


class Block(nn.Module):
    """Mixes each channel with its neighbours, then the channels with each other (as ConvNeXt)."""

    def __init__(self, width: int, kernel: int, hidden: int) -> None:
        super().__init__()
        self.across = nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width)
        self.norm = nn.LayerNorm(width)
        self.expand, self.reduce = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, cells: Tensor) -> Tensor:
        mixed = cells + self.across(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        change: Tensor = self.reduce(functional.relu(self.expand(self.norm(mixed))))
        return cells + change


class HeadNetwork(nn.Module):
    """Maps the backbone's features to one object's maps, all (batch, rows, columns, channels)."""

    landmarks: Tensor
    """Surface points, as shares of the object's size so that a new size needs no training."""

    def __init__(self, known: KnownObject) -> None:
        super().__init__()
        self.known = known
        self.entry = nn.Linear(backbone.CHANNELS, _WIDTH)
        self.coarse = nn.Sequential(*(Block(_WIDTH, 3, 240) for _ in range(4)))
        self.split = nn.Linear(_WIDTH, 4 * _FINE_WIDTH)
        self.fine = nn.Linear(_FINE_WIDTH, _EMBEDDING)
        self.maps = nn.Linear(_EMBEDDING, _MAPS)
        self.classifier = nn.Parameter(torch.randn(heads.LANDMARKS, _EMBEDDING) * 0.05)
        shares = known.mesh.spread_points(heads.LANDMARKS) / known.size
        self.register_buffer("landmarks", torch.tensor(shares, dtype=torch.float32))
        nn.init.constant_(self.maps.bias[:10], -3.0)  # Masks and beliefs are mostly empty.

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        batch, rows, columns, _ = features.shape
        quarters = self.split(self.coarse(self.entry(features)))
        cells = quarters.reshape(batch, rows, columns, 2, 2 * _FINE_WIDTH).transpose(2, 3)
        cells = functional.relu(cells.reshape(batch, 2 * rows, 2 * columns, _FINE_WIDTH))
        embedding = functional.relu(self.fine(cells))
        return self.maps(embedding), embedding, self.classifier.clone(), self.landmarks.clone()

    def save(self, file: Path) -> None:
        write_onnx(
            self,
            torch.zeros(1, 6, 7, backbone.CHANNELS),
            file,
            {"backbone": backbone.NAME, "object": self.known.name},
            input_names=["features"],
            output_names=["maps", "embedding", "classifier_out", "landmarks_out"],
            dynamic_shapes=[{1: "rows", 2: "columns"}],
        )

    def load(self, file: Path) -> None:
        """Loads a head's weights.

        Another object's head will do, and is a better start than none.
        """
        try:
            model = onnx.load(file)
        except Exception as error:  # Protobuf's errors have no common root with ONNX's.
            raise InputError(f"{file} is cut off, or is not a head.") from error
        about = {entry.key: entry.value for entry in model.metadata_props}
        if about.get("backbone") != backbone.NAME:
            raise InputError(f"{file} is not one of our heads, so none can go on from it.")
        stored = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        # The mesh may have changed, so each landmark takes over from the nearest stored one.
        nearest = torch.cdist(self.landmarks, torch.tensor(stored["landmarks"])).argmin(dim=1)
        stored["classifier"] = stored["classifier"][nearest.numpy()]
        own = ("landmarks",) if about["object"] == self.known.name else ("classifier", "landmarks")
        names = (name for name in self.state_dict() if name not in own)
        self.load_state_dict({name: torch.tensor(stored[name]) for name in names}, strict=False)
