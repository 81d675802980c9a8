"""Writes a network as ONNX: it then runs without PyTorch, and opening it runs no code."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch

from grasp_app.files.folders import appearing_whole
from grasp_app.perception.heads import FORMAT_VERSION


def write_onnx(
    network: torch.nn.Module,
    example: torch.Tensor | tuple[torch.Tensor, ...],
    file: Path,
    about: dict[str, object],
    **how: Any,
) -> None:
    inputs = example if isinstance(example, tuple) else (example,)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Not optimised, which keeps the parameters' names for training on.
        program = torch.onnx.export(
            network.cpu().eval(), inputs, optimize=False, verbose=False, **how
        )
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info):
        part.ClearField("metadata_props")  # Stack traces, with the trainer's own paths.
    about = {"format_version": FORMAT_VERSION} | about
    onnx.helper.set_model_props(model, {key: str(value) for key, value in about.items()})
    with appearing_whole(file) as partial:
        onnx.save(model, partial)
