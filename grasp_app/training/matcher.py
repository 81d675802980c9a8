"""The matcher's network in PyTorch, and its training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grasp_app.geometry import Array
from grasp_app.perception import backbone
from grasp_app.perception.descriptors import COLOURS, EVEN, IDENTITY, PLACE, SHARPNESS
from grasp_app.training.export import write_onnx
from grasp_app.training.head_network import Block
from grasp_app.training.muon import Muon
from grasp_app.training.schedule import Schedule
from grasp_app.training.windows import FEATURE_STEP

_WIDTH = 192  # Channels for each patch. The network then costs a tenth of what the backbone does.
_DROPOUT = 0.15  # Of the features, so that no detail that only drawings have is relied on.
_RATE = 4e-3  # The peak learning rate, after 50 steps. It falls to zero over the last 70% of them.
_CLOSE_VIEWS, _SCENES = 12, 4  # Of a group, in one step.
_SPREAD = 0.5  # Patches of a portrait, one standard deviation, among which a point is shared.
_BACKGROUND_SHARE = 0.25  # Of the patches that show no object, which are many and easy.


class MatcherNetwork(nn.Module):
    """Gives each patch's two descriptors and its box. All are (batch, rows, columns, channels)."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = nn.Linear(backbone.CHANNELS, _WIDTH)
        self.colours = nn.Sequential(nn.Linear(COLOURS, 64), nn.ReLU(), nn.Linear(64, _WIDTH))
        self.blocks = nn.Sequential(*(Block(_WIDTH, 3, 320) for _ in range(3)))
        self.exit = nn.Linear(_WIDTH, PLACE + IDENTITY)
        self.box = nn.Sequential(Block(_WIDTH, 5, 96), nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3))

    def forward(self, features: Tensor, colours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        patches = self.blocks(self.entry(features) + self.colours(colours))
        place, identity = self.exit(patches).float().split([PLACE, IDENTITY], dim=-1)
        box = self.box(patches).float()
        return functional.normalize(place, dim=-1), functional.normalize(identity, dim=-1), box

    def save(self, file: Path) -> None:
        rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
        write_onnx(
            self,
            (torch.zeros(1, 6, 7, backbone.CHANNELS), torch.zeros(1, 6, 7, COLOURS)),
            file,
            {"backbone": backbone.NAME},
            input_names=["features", "colours"],
            dynamic_shapes=[{1: rows, 2: columns}] * 2,
        )


class MatcherTrainer(Schedule):
    """Each step takes one group. A patch of its pictures must choose the portrait of its object,
    and the patch there that shows the same place; or none, if there is none."""

    network: MatcherNetwork

    def __init__(self, groups: Sequence[Path], checkpoint: Path) -> None:
        super().__init__(checkpoint)
        self._groups, self.network = groups, MatcherNetwork().to(self.device)
        matrices = [p for p in self.network.parameters() if p.ndim == 2 and min(p.shape) > COLOURS]
        others = [p for p in self.network.parameters() if all(p is not m for m in matrices)]
        self.resume([Muon(matrices), torch.optim.AdamW(others, weight_decay=0.0, fused=True)])

    def _rate(self, steps: int) -> float:
        return _RATE * min((self.step + 1) / 50, 1, (1 - self.step / steps) / 0.7)

    def _learn(self, rng: np.random.Generator) -> dict[str, float]:
        torch.default_generator.manual_seed(self.step)
        with np.load(self._groups[self.step % len(self._groups)]) as group:
            portraits = self._described(rng, group, "portraits", None)
            close = self._described(rng, group, "close", _CLOSE_VIEWS)
            scenes = self._described(rng, group, "scenes", _SCENES)
        count, patch = len(portraits["patch"]), portraits.pop("patch")
        portraits["owner"] = torch.arange(count, device=self.device)[:, None, None].expand(
            portraits["points"].shape[:3]
        )
        drawn = portraits["points"][..., 0].isfinite()
        stored = {name: values[drawn] for name, values in portraits.items()}
        seen = {n: torch.cat([each[n].flatten(0, 2) for each in (close, scenes)]) for n in close}
        kept = (seen["owner"] >= 0) | (torch.rand_like(seen["box"][:, 0]) < _BACKGROUND_SHARE)
        seen = {name: values[kept] for name, values in seen.items()}
        misses = (seen["guessed_box"] - seen["box"])[seen["owner"] >= 0]
        losses = {
            "place": _place_loss(seen, stored, patch),
            "identity": _identity_loss(seen, stored, count),
            "box": 2 * functional.smooth_l1_loss(misses, 0 * misses.detach(), beta=0.05),
        }
        torch.stack(list(losses.values())).sum().backward()
        return {name: value.item() for name, value in losses.items()}

    def _described(
        self, rng: np.random.Generator, group: np.lib.npyio.NpzFile, kind: str, count: int | None
    ) -> dict[str, Tensor]:
        """Gives some of a group's examples of one kind, with what the network makes of them."""
        arrays = {name.split("/")[1]: group[name] for name in group if name.startswith(kind)}
        chosen = rng.permutation(len(arrays["features"]))[:count] if count else slice(None)
        batch = {name: torch.from_numpy(a[chosen]).to(self.device) for name, a in arrays.items()}
        features = batch.pop("features").to(torch.bfloat16 if self.half else torch.float32)
        features *= functional.dropout(torch.full_like(features[:, :1, :1], FEATURE_STEP), _DROPOUT)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            outputs = self.network(features, batch.pop("colours"))
        return batch | dict(zip(("place", "identity", "guessed_box"), outputs, strict=True))

    def _maps(self) -> dict[str, Array]:
        with np.load(self._groups[0]) as group:
            close = self._described(np.random.default_rng(0), group, "close", 8)
        return {
            "sizes, as labelled": close["box"][..., 2].cpu().numpy() / 3,
            "sizes": close["guessed_box"][..., 2].cpu().numpy() / 3,
        }


def _identity_loss(seen: dict[str, Tensor], stored: dict[str, Tensor], count: int) -> Tensor:
    """Gives the cross-entropy of each patch's choice among the portraits' means and none."""
    sums = functional.one_hot(stored["owner"], count).T.float() @ stored["identity"]
    odds = SHARPNESS * (seen["identity"] @ functional.normalize(sums, dim=1).T - EVEN)
    has_portrait = (seen["owner"] >= 0) & (seen["owner"] < count)
    return functional.cross_entropy(
        functional.pad(odds, (0, 1)), torch.where(has_portrait, seen["owner"].long(), count)
    )


def _place_loss(seen: dict[str, Tensor], stored: dict[str, Tensor], patch: Tensor) -> Tensor:
    """Gives the cross-entropy of each patch's choice among the portraits' patches and none. A
    point is shared among the nearest, so that their weighted mean gives it back."""
    with torch.no_grad():
        gaps = torch.cdist(seen["points"], stored["points"]) / patch[stored["owner"]]
        gaps.masked_fill_(seen["owner"][:, None] != stored["owner"], 9)
        gaps, nearest = gaps.topk(5, largest=False)
        shares = torch.softmax(-((gaps / _SPREAD) ** 2) / 2, dim=1) * (gaps[:, :1] < 1.2)
        # The side of an object that its portrait does not show has no right answer.
        counts = (gaps[:, 0] < 1.2) | (gaps[:, 0] >= 9)
    odds = (SHARPNESS * seen["place"][counts]) @ stored["place"].T - SHARPNESS * EVEN
    right = (odds.gather(1, nearest[counts]) * shares[counts]).sum(dim=1)
    return (functional.softplus(odds.logsumexp(dim=1)) - right).mean()
