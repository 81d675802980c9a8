"""Trains one object's head on cached windows. It can be killed and started again."""

import resource
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.objects.catalogue import KnownObject, known_objects
from grasp_app.training.head_network import HeadNetwork
from grasp_app.training.loss import losses
from grasp_app.training.muon import Muon
from grasp_app.training.schedule import Schedule
from grasp_app.training.windows import FEATURE_STEP

BATCH = 32  # Windows, which suits a CPU. Most are centred on the object.
_OTHERS, _OTHERS_FOR_A_KIND = 0.25, 0.4
"""The share of a batch that shows anything at all, so that it learns what is not the object. A mug,
mouse or stapler needs more, as it has no print to be checked by."""
_MINED_FROM = 3000
"""The step from which most of a kind's other windows are those that still fool it."""
_MINED_AMONG = 8000  # Windows that are tried for that, afresh at each checkpoint.
_DROPOUT = 0.1  # Of the channels, so that a head does not lean on those that only renders have.
_RATE = 4e-3  # The peak learning rate, after 100 steps. It falls to zero over the last 70% of them.


class Windows:
    """Reads batches of the windows that `cache_scene` wrote, which stay on disk until then."""

    def __init__(self, folders: Sequence[Path]) -> None:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # Each mapped file stays open.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._features = [np.load(folder / "features.npy", mmap_mode="r") for folder in folders]
        self._labels = [np.load(folder / "labels.npy", mmap_mode="r") for folder in folders]
        self._places = [(i, j) for i, part in enumerate(self._labels) for j in range(len(part))]
        self.subjects = np.concatenate([part["subject"] for part in self._labels])

    def batch(self, indices: Array) -> tuple[Array, Array]:
        places = [self._places[index] for index in indices]
        return (
            np.stack([self._features[i][j] for i, j in places]),
            np.concatenate([self._labels[i][j : j + 1] for i, j in places]),
        )


class Trainer(Schedule):
    network: HeadNetwork

    def __init__(
        self,
        known: KnownObject,
        windows: Windows,
        checkpoint: Path,
        start_from: Path | None,
        batch: int = BATCH,
    ) -> None:
        self._own = np.flatnonzero(windows.subjects == known.spec.bop_id)
        if not len(self._own):
            found = [k.name for k in known_objects().values() if k.spec.bop_id in windows.subjects]
            raise InputError(f"The data shows no '{known.name}'. It has: {', '.join(found)}.")
        super().__init__(checkpoint)
        self.network = HeadNetwork(known)
        if start_from:
            self.network.load(start_from)
        self.network.to(self.device)
        self._windows, self._batch, self._fooling = windows, batch, np.empty(0, int)
        named = dict(self.network.named_parameters())
        hidden = [
            n for n, p in named.items() if p.ndim == 2 and not n.startswith(("maps", "class"))
        ]
        others = [p for name, p in named.items() if name not in hidden]
        optimisers = [
            Muon([named[n] for n in hidden]),
            torch.optim.AdamW(others, weight_decay=0.0, fused=True),
        ]
        self.resume(optimisers)

    def _rate(self, steps: int) -> float:
        return _RATE * min((self.step + 1) / 100, 1, (1 - self.step / steps) / 0.7)

    def _learn(self, rng: np.random.Generator) -> dict[str, float]:
        torch.default_generator.manual_seed(self.step)
        share = _OTHERS_FOR_A_KIND if self.network.known.spec.kind else _OTHERS
        count = round(self._batch * share)
        others = rng.integers(len(self._windows.subjects), size=count)
        if self.network.known.spec.kind and self.step >= _MINED_FROM:
            if self.step % self.save_every == 0 or not len(self._fooling):
                self._fooling = self._mine(np.random.default_rng([1, self.step]))
            others[count // 3 :] = rng.choice(self._fooling, count - count // 3)
        batch = np.append(rng.choice(self._own, self._batch - count), others)
        stored, labels = self._windows.batch(batch[self.rank :: self.processes])
        is_kept = rng.random((len(stored), 1, 1, stored.shape[-1])) > _DROPOUT
        kept = is_kept * FEATURE_STEP / (1 - _DROPOUT)
        kind = torch.bfloat16 if self.half else torch.float32
        features = torch.from_numpy(stored).to(self.device, kind)
        features *= torch.from_numpy(kept).to(self.device, kind)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            maps, embedding, _, _ = self.network(features)
        parts = losses(self.network, maps, embedding, labels)
        torch.stack(list(parts.values())).sum().backward()
        return {name: value.item() for name, value in parts.items()}

    @torch.no_grad()
    def _mine(self, rng: np.random.Generator) -> Array:
        """Draws windows without the object, each as often as the head sees the object in it."""
        bop_id, kind = (
            self.network.known.spec.bop_id,
            torch.bfloat16 if self.half else torch.float32,
        )
        tried = rng.permutation(np.flatnonzero(self._windows.subjects != bop_id))[:_MINED_AMONG]
        errors = []
        for some in np.array_split(tried, len(tried) // self._batch + 1):
            stored, labels = self._windows.batch(some)
            features = torch.from_numpy(stored).to(self.device, kind) * FEATURE_STEP
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
                masks = self.network(features)[0][..., 0].float().sigmoid().cpu().numpy()
            errors.append(masks.mean(axis=(1, 2)) * (labels["ids"] != bop_id).all(axis=1))
        # The floor keeps a few windows from being all that it sees.
        weights = np.minimum(np.concatenate(errors, dtype=float), 0.1) + 0.001
        return rng.choice(tried, _MINED_AMONG, p=weights / weights.sum())

    def _maps(self) -> dict[str, Array]:
        stored, labels = self._windows.batch(np.random.default_rng(0).choice(self._own, 8))
        features = torch.from_numpy(stored).to(self.device, torch.float32) * FEATURE_STEP
        predicted = self.network(features)[0].sigmoid().cpu().numpy()
        mine = labels["ids"] == self.network.known.spec.bop_id
        return {
            "masks, as labelled": (labels["cover"] * mine[..., None, None]).max(axis=1) / 255,
            "masks": predicted[..., 0],
            "belief maps": predicted[..., 1:10].max(axis=-1),
        }
