"""The network of Tremblay et al. (2018), section 2.1, with NVIDIA's names for its tensors."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from grasp_app.errors import InputError
from grasp_app.perception import paper_head
from grasp_app.training.export import write_onnx

_BELIEFS = 9  # Maps: one for each corner, and one for the centre.
_FIELDS = 16  # Maps: an x and a y for each corner.
_FEATURES = 128  # Channels that VGG-19 is reduced to, as in the paper.
# DOPE's wide blur would wash out the small maps that a short training here has.
_AS_TRAINED_HERE = paper_head.Thresholds(sigma=paper_head.LIGHT_BLUR)
_VGG_BLOCKS = (
    (3, 64, 64),
    (64, 128, 128),
    (128, 256, 256, 256, 256),
    (256, 512, 512, 256, _FEATURES),
)


def _convolutions(widths: tuple[int, ...], kernel: int) -> list[nn.Module]:
    pairs = (
        (nn.Conv2d(a, b, kernel, padding=kernel // 2), nn.ReLU(inplace=True))
        for a, b in pairwise(widths)
    )
    return [layer for pair in pairs for layer in pair]


def _branch(stage: int, outputs: int) -> nn.Sequential:
    if stage == 1:
        layers = _convolutions((_FEATURES,) * 4, 3) + _convolutions((_FEATURES, 512, outputs), 1)
    else:
        layers = _convolutions((_BELIEFS + _FIELDS + _FEATURES, *(128,) * 5), 7) + _convolutions(
            (128, 128, outputs), 1
        )
    return nn.Sequential(*layers[:-1])


class PaperNetwork(nn.Module):
    """DOPE's network for one object. Its maps are an eighth of the picture's size."""

    def __init__(self, stages: int = 6) -> None:
        super().__init__()
        if not 1 <= stages <= 6:
            raise InputError(f"The paper's network has 1 to 6 stages, not {stages}.")
        blocks = ([*_convolutions(widths, 3), nn.MaxPool2d(2)] for widths in _VGG_BLOCKS)
        self.vgg = nn.Sequential(*[layer for block in blocks for layer in block][:-1])
        self._stages = range(1, stages + 1)
        for stage in self._stages:
            self.add_module(f"m{stage}_2", _branch(stage, _BELIEFS))
            self.add_module(f"m{stage}_1", _branch(stage, _FIELDS))

    def forward(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Gives each stage's belief maps and vector fields, for (N, 3, height, width) images."""
        features = inputs = self.vgg(images)
        outputs = []
        for stage in self._stages:
            beliefs, fields = (
                self.get_submodule(f"m{stage}_{branch}")(inputs) for branch in (2, 1)
            )
            inputs = torch.cat([beliefs, fields, features], dim=1)
            outputs.append((beliefs, fields))
        return outputs

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        """Loads tensors with or without DataParallel's `module.` prefix, ignoring extra stages."""
        given = {name.removeprefix("module."): tensor for name, tensor in tensors.items()}
        if missing := [name for name in self.state_dict() if name not in given]:
            raise InputError(
                f"The weights lack the tensor {missing[0]}, and {len(missing) - 1} more."
            )
        for name, wanted in self.state_dict().items():
            if given[name].shape != wanted.shape:
                raise InputError(
                    f"The tensor {name} is {list(given[name].shape)}, not {list(wanted.shape)}."
                )
        self.load_state_dict({name: given[name] for name in self.state_dict()})

    def initialise(self) -> None:
        """Applies He initialisation, as PyTorch's own fades with depth, and zeroes the outputs."""
        for block in self.children():
            *hidden, last = (layer for layer in block.children() if isinstance(layer, nn.Conv2d))
            for layer in (*hidden, last):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))
            if block is not self.vgg:
                nn.init.zeros_(last.weight)

    def save(
        self,
        file: Path,
        name: str,
        normalisation: str,
        peak_offset: float,
        height: int,
        thresholds: paper_head.Thresholds = _AS_TRAINED_HERE,
        dope_class: str | None = None,
    ) -> None:
        """Writes the last stage as ONNX, with the settings that a checkpoint does not record."""
        about = {
            "network": paper_head.NETWORK,
            "object": name,
            "normalisation": normalisation,
            "peak_offset": peak_offset,
            "height": height,
        }
        write_onnx(
            _LastStage(self),
            torch.zeros(1, 3, 48, 64),
            file,
            about | thresholds.model_dump() | ({"class": dope_class} if dope_class else {}),
            input_names=["image"],
            dynamic_shapes=[{2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}],
        )


class _LastStage(nn.Module):
    def __init__(self, network: PaperNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.forward(image)[-1]
