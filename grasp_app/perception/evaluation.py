"""Scores estimates against a data set's true poses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.objects import KnownObject
from grasp_app.perception import metrics
from grasp_app.perception.bop import Example, Label
from grasp_app.perception.estimates import Estimate

GRASPABLE = 0.02


@dataclass(frozen=True, eq=False)
class Instance:
    example: Example
    label: Label
    estimate: Estimate | None
    add: float
    add_s: float


@dataclass
class Evaluation:
    min_visible: float = 0.0
    """Instances less visible than this, where the data set says, count neither way."""
    instances: list[Instance] = field(default_factory=list)
    false_positives: list[tuple[Example, Estimate]] = field(default_factory=list)
    """Poses of an absent object, or over 10 cm from any true one that no better pose claims."""
    reported: list[tuple[Example, Estimate, float]] = field(default_factory=list)

    def add(self, example: Example, estimates: Sequence[Estimate], seconds: float) -> None:
        matched: dict[Label, Estimate] = {}
        for estimate in sorted(estimates, key=lambda e: -e.score):
            self.reported.append((example, estimate, seconds))
            free = [
                label
                for label in example.labels.values()
                if label.known.name == estimate.name and label not in matched
            ]
            errors = [_miss(metrics.add, label, estimate) for label in free]
            if min(errors, default=np.inf) <= metrics.AUC_LIMIT:
                matched[free[int(np.argmin(errors))]] = estimate
            else:
                self.false_positives.append((example, estimate))
        for label in example.labels.values():
            if label.visible_share is None or label.visible_share >= self.min_visible:
                found = matched.get(label)
                add, add_s = (
                    _miss(f, label, found) if found else np.inf
                    for f in (metrics.add, metrics.add_s)
                )
                self.instances.append(Instance(example, label, found, add, add_s))

    def by_object(self) -> dict[str, list[Instance]]:
        names = sorted({instance.label.known.name for instance in self.instances})
        return {name: [i for i in self.instances if i.label.known.name == name] for name in names}

    def to_json(self) -> dict[str, object]:
        """`mean` is over instances."""
        return {
            "objects": {name: _scores(some) for name, some in self.by_object().items()},
            "mean": _scores(self.instances),
            "false_positives": len(self.false_positives),
        }


def _miss(metric: Callable[[Array, Pose, Pose], float], label: Label, estimate: Estimate) -> float:
    """One picture cannot tell how large an instance of a kind is, so that is given."""
    truth = label.camera_from_object
    pose = label.known.nearest_alike(estimate.pose, truth)
    if label.known.spec.kind:
        scale = np.linalg.norm(label.mesh.size) / np.linalg.norm(estimate.known.size)
        pose = Pose(pose.rotation, pose.position * scale)
    return metric(_points(label.known), truth, pose)


def _points(known: KnownObject) -> Array:
    """Of the scan at its own size, as the benchmark has it."""
    return known.object_from_scan.apply(known.scan.dense_points[::4])


def _scores(instances: Sequence[Instance]) -> dict[str, float]:
    adds = np.array([instance.add for instance in instances] or [np.inf])
    return {
        "instances": len(instances),
        "add_auc": round(metrics.auc(adds), 1),
        "adds_auc": round(metrics.auc([instance.add_s for instance in instances] or [np.inf]), 1),
        "within_2cm": round(100 * float((adds <= GRASPABLE).mean()), 1),
    }
