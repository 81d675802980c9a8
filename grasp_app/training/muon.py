"""The Muon optimiser, in float32.

PyTorch's own multiplies in bfloat16, which takes about 25 times as long on a CPU that lacks it.
"""

from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Muon):
    """Muon with Nesterov momentum, and with steps scaled to the size of AdamW's."""

    def __init__(self, matrices: list[torch.nn.Parameter]) -> None:
        super().__init__(matrices, weight_decay=0.05, ns_steps=3, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            mean.lerp_(matrix.grad, 1 - group["momentum"])
            direction = _orthogonalised(matrix.grad.lerp(mean, group["momentum"]), group)
            matrix.data -= group["lr"] * (
                group["weight_decay"] * matrix.data + 0.2 * max(matrix.shape) ** 0.5 * direction
            )


def _orthogonalised(matrix: Tensor, group: dict[str, Any]) -> Tensor:
    """Brings a matrix's singular values towards one, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T, group).T
    linear, cubic, quintic = group["ns_coefficients"]
    matrix = matrix / matrix.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        square = matrix @ matrix.T
        matrix = linear * matrix + (cubic * square + quintic * square @ square) @ matrix
    return matrix
