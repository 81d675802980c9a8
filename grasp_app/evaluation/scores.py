"""Scores estimates against a data set's true poses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from grasp_app.datasets.bop import Example, Label
from grasp_app.evaluation import metrics
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.estimates import Estimate

GRASPABLE = 0.02  # m of ADD. The DOPE paper takes this as the most that a grasp tolerates.
Metric = Callable[[Array, Pose, Pose], float]


@dataclass(frozen=True, eq=False)
class Instance:
    """One labelled object, with its matching estimate and errors in metres (infinite if missed)."""

    example: Example
    label: Label
    estimate: Estimate | None
    add: float
    add_s: float


@dataclass
class Evaluation:
    min_visible: float = 0.0
    """Instances with a smaller visible share, where it is known, are neither hits nor misses."""
    instances: list[Instance] = field(default_factory=list)
    false_positives: list[tuple[Example, Estimate]] = field(default_factory=list)
    """The estimates that have no unclaimed label of their object within 10 cm of ADD."""
    reported: list[tuple[Example, Estimate, float]] = field(default_factory=list)
    """Every estimate, with its picture and the seconds that the picture took."""

    def add(self, example: Example, estimates: Sequence[Estimate], seconds: float) -> None:
        """Scores one picture. Estimates are matched to labels by ADD, and separately by ADD-S."""
        ranked, labels = sorted(estimates, key=lambda e: -e.score), list(example.labels.values())
        self.reported += [(example, estimate, seconds) for estimate in ranked]
        by_add, by_add_s = (_matches(f, labels, ranked) for f in (metrics.add, metrics.add_s))
        claimed = [estimate for estimate, _ in by_add.values()]
        self.false_positives += [(example, each) for each in ranked if each not in claimed]
        for label in example.scored(self.min_visible):
            (found, add), (_, add_s) = (m.get(label, (None, np.inf)) for m in (by_add, by_add_s))
            self.instances.append(Instance(example, label, found, add, add_s))

    def by_object(self) -> dict[str, list[Instance]]:
        names = sorted({instance.label.known.name for instance in self.instances})
        return {name: [i for i in self.instances if i.label.known.name == name] for name in names}

    def to_json(self) -> dict[str, object]:
        """Gives the scores of each object, and as `mean` those of all instances together."""
        return {
            "objects": {name: _scores(some) for name, some in self.by_object().items()},
            "mean": _scores(self.instances),
            "false_positives": len(self.false_positives),
        }


def match(errors: Array, limit: float) -> dict[int, int]:
    """Pairs rows (estimates, the best first) with columns (labels), as BOP does.

    Each row takes the free column of least error, if that is under `limit`. The result maps each
    taken column to its row.
    """
    rows: dict[int, int] = {}
    for row, line in enumerate(errors):
        free = [(e, column) for column, e in enumerate(line) if e < limit and column not in rows]
        if free:
            rows[min(free)[1]] = row
    return rows


def pose_at_true_size(label: Label, estimate: Estimate) -> Pose:
    """Gives an estimate's pose, moved along its ray to suit the instance's true size.

    One picture cannot tell how large a mug, a mouse or a stapler is. Other objects are not moved.
    """
    if not label.known.spec.kind:
        return estimate.pose
    scale = np.linalg.norm(label.mesh.size) / np.linalg.norm(estimate.known.size)
    return Pose(estimate.pose.rotation, estimate.pose.position * scale)


def _matches(
    metric: Metric, labels: Sequence[Label], ranked: Sequence[Estimate]
) -> dict[Label, tuple[Estimate, float]]:
    errors = np.array([[_miss(metric, label, each) for label in labels] for each in ranked])
    pairs = match(errors, metrics.AUC_LIMIT).items()
    return {labels[column]: (ranked[row], float(errors[row, column])) for column, row in pairs}


def _miss(metric: Metric, label: Label, estimate: Estimate) -> float:
    if label.known.name != estimate.name:
        return np.inf
    truth = label.camera_from_object
    pose = label.known.nearest_alike(pose_at_true_size(label, estimate), truth)
    return metric(_points(label.known), truth, pose)


def _points(known: KnownObject) -> Array:
    """Gives the model points for ADD, from the scan at its own size, as the benchmark does."""
    return known.object_from_scan.apply(known.scan.dense_points[::4])


def _scores(instances: Sequence[Instance]) -> dict[str, float]:
    adds = np.array([instance.add for instance in instances] or [np.inf])
    return {
        "instances": len(instances),
        "add_auc": round(metrics.auc(adds), 1),
        "adds_auc": round(metrics.auc([instance.add_s for instance in instances] or [np.inf]), 1),
        "within_2cm": round(100 * float((adds <= GRASPABLE).mean()), 1),
    }
