"""The training loop of both trainers. It resumes after a kill, and runs under torchrun too."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from grasp_app.errors import InputError
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array
from grasp_app.training.progress import draw_progress


def join_group() -> tuple[int, int]:
    """Joins torchrun's process group, if any, and gives this process's rank and their number."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return 0, 1
    if not distributed.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    return distributed.get_rank(), distributed.get_world_size()


def wait_for_group() -> None:
    if distributed.is_initialized():
        distributed.barrier()


class Schedule:
    """A resumable training loop.

    Each step's batch depends only on the step's number, and the processes share it out.
    """

    save_every = 500
    network: torch.nn.Module

    def __init__(self, checkpoint: Path) -> None:
        self.rank, self.processes = join_group()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.half = self.device.type == "cuda" or torch.cpu.get_capabilities().get(
            "avx512_bf16", False
        )
        self._checkpoint, self.step = checkpoint, 0
        self._history: list[dict[str, float]] = []
        torch.manual_seed(0)

    def resume(self, optimisers: Sequence[torch.optim.Optimizer]) -> None:
        self._optimisers = optimisers
        self._parts: list[torch.nn.Module | torch.optim.Optimizer] = [self.network, *optimisers]
        if self._checkpoint.is_file():
            try:
                self.step, *states = torch.load(self._checkpoint, self.device, weights_only=True)
                for part, state in zip(self._parts, states, strict=False):
                    part.load_state_dict(state)
            except Exception as error:  # PyTorch's errors have no common root.
                raise InputError(
                    f"{self._checkpoint} is cut off, or is not a checkpoint of this network. "
                    "Remove it to train from the start."
                ) from error
            self._history = [losses for rest in states[len(self._parts) :] for losses in rest]

    def run(self, steps: int) -> Iterator[dict[str, float]]:
        """Trains until step number `steps`, and yields each step's losses."""
        while self.step < steps:
            self._history.append(self._learn(np.random.default_rng(self.step)))
            if self.processes > 1:
                for parameter in self.network.parameters():
                    assert parameter.grad is not None
                    distributed.all_reduce(parameter.grad.div_(self.processes))
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = self._rate(steps)
                optimiser.step()
                optimiser.zero_grad()
            self.step += 1
            if self.rank == 0 and (self.step % self.save_every == 0 or self.step == steps):
                states = [part.state_dict() for part in self._parts]
                with appearing_whole(self._checkpoint) as partial:
                    torch.save([self.step, *states, self._history], partial)
                with torch.no_grad():
                    draw_progress(self._checkpoint.with_suffix(".png"), self._history, self._maps())
            yield self._history[-1]

    def _learn(self, rng: np.random.Generator) -> dict[str, float]:
        """Adds up the gradients of this process's share of a batch, and gives its losses."""
        raise NotImplementedError

    def _rate(self, steps: int) -> float:
        """Gives the learning rate for the present step, in a training of `steps` steps."""
        raise NotImplementedError

    def _maps(self) -> dict[str, Array]:
        """Gives rows of pictures of a few fixed examples, by caption, for `draw_progress`."""
        raise NotImplementedError
