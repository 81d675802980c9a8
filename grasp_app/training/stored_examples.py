"""Trains a small network on examples whose backbone features are stored."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from grasp_app.geometry import Array

_BATCH, _RATE = 8, 3e-3  # Pictures a step, and AdamW's peak rate: they suit one CPU core.


def read_examples(files: Iterable[Path]) -> list[Mapping[str, Array]]:
    """The examples in files whose arrays each have one row for each example."""
    examples: list[Mapping[str, Array]] = []
    for file in files:
        with np.load(file) as stored:
            arrays = dict(stored)
        examples += [
            dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)
        ]
    return examples


def minimise(
    loss_of: Callable[[Mapping[str, Tensor]], Tensor],
    network: nn.Module,
    examples: Sequence[Mapping[str, Array]],
    steps: int,
) -> Iterator[float]:
    """Trains on random batches of the examples, and yields each step's loss."""
    rng = np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    for _ in range(steps):
        chosen = [examples[index] for index in rng.integers(len(examples), size=_BATCH)]
        batch = {name: np.stack([example[name] for example in chosen]) for name in chosen[0]}
        loss = loss_of({name: torch.from_numpy(rows).float() for name, rows in batch.items()})
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        yield loss.item()
