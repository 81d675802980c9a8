"""Builds a head's targets for a batch of windows, and measures how far off it is."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from grasp_app.geometry import Array
from grasp_app.training.head_network import HeadNetwork
from grasp_app.training.windows import CELLS

_BELIEF_SIGMA = 1.0  # Cells: the standard deviation of a corner's peak in its belief map.
# A vector field is trained only near its corner, where the belief is above this.
_FIELD_BELIEF = 0.1
_CELLS_PER_WINDOW = 94  # Neighbouring cells say much the same, so a sample of them is enough.


def losses(
    network: HeadNetwork, maps: Tensor, embedding: Tensor, labels: Array
) -> dict[str, Tensor]:
    """Gives each of the head's losses by name, already weighted for adding up."""

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(maps.device)

    mine = labels["ids"] == network.known.spec.bop_id
    window, slot = np.nonzero(mine)
    mask, beliefs, fields, to_centre = torch.split(maps.float(), [1, 9, 16, 2], dim=-1)
    cover = np.zeros((len(labels), CELLS, CELLS), np.float32)
    np.add.at(cover, window, labels["cover"][window, slot] / np.float32(255))
    result = {"mask": 6 * functional.binary_cross_entropy_with_logits(mask[..., 0], tensor(cover))}

    cuboids = labels["cuboids"][window, slot]
    bells = np.exp(
        -np.minimum((np.arange(CELLS, dtype="f4") - cuboids[..., None]) ** 2, 50)
        / 2
        / _BELIEF_SIGMA**2
    )
    peaks = np.einsum("iky,ikx->iyxk", bells[:, :, 1], bells[:, :, 0])
    wanted = torch.zeros_like(beliefs).index_add_(0, tensor(window), tensor(peaks)).clamp_(max=1)
    result["beliefs"] = 15 * functional.binary_cross_entropy_with_logits(beliefs, wanted)

    instance, y, x, corner = np.nonzero(peaks[..., :8] > _FIELD_BELIEF)
    inward = functional.normalize(tensor(cuboids[instance, 8] - cuboids[instance, corner]), dim=1)
    predicted = fields.unflatten(-1, (8, 2))[window[instance], y, x, corner]
    result["fields"] = 0.5 * (predicted - inward).square().sum() / max(len(predicted), 1)

    owner = labels["owner"]
    owned = np.argwhere((owner >= 0) & mine[np.arange(len(owner))[:, None, None], owner])
    window, y, x = owned[torch.randperm(len(owned))[: _CELLS_PER_WINDOW * len(labels)].numpy()].T
    offset = labels["cuboids"][window, owner[window, y, x], 8] - np.column_stack([x, y]).astype(
        "f4"
    )
    miss = functional.smooth_l1_loss(to_centre[window, y, x], tensor(offset), reduction="sum")
    result["centre"] = 0.15 * miss / max(len(y), 1)

    points = tensor(labels["points"][window, y, x].astype(np.float32))
    logits = (embedding[window, y, x] @ network.classifier.T.to(embedding.dtype)).float()
    miss = functional.cross_entropy(logits, _nearness(network, points), reduction="sum")
    result["landmarks"] = miss / max(len(y), 1)
    return result


def _nearness(network: HeadNetwork, points: Tensor) -> Tensor:
    """Shares each point among nearby landmarks, so that their weighted mean gives it back."""
    landmarks = network.landmarks * torch.tensor(network.known.spec.size, device=points.device)
    spacing = torch.cdist(landmarks, landmarks).kthvalue(2).values.mean()
    closeness = -(torch.cdist(points, landmarks) / (0.55 * spacing)).square() / 2
    return torch.softmax(closeness.clamp(min=-40), dim=1)
