"""BOP's average recall (Hodaň et al., "BOP Challenge 2020 on 6D Object Localization", 2.2 to 2.4).

A pose is right if its error is under a threshold. The share of instances that have a right pose is
averaged over many thresholds, and then over three kinds of error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.datasets.bop import Example, Label
from grasp_app.datasets.bop_files import Model
from grasp_app.evaluation.scores import match, pose_at_true_size
from grasp_app.geometry import Array, Pose, unit
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.raster import draw
from grasp_app.perception.estimates import Estimate

# All of these are the benchmark's own.
# The thresholds are shares of the diameter (MSSD), of the visible pixels (VSD) or of 100 px (MSPD).
_THRESHOLDS = np.linspace(0.05, 0.5, 10)
_USUAL_WIDTH = 640  # px. Errors in the picture are scaled to a picture of this width.
_MIN_VISIBLE = 0.1  # The share of an instance that must show for it to be scored.
_HIDDEN_BEHIND = 0.015  # m. A surface further than this behind the measured depth is hidden.
_STEPS_OF_A_TURN = 315  # Angles at which a continuous symmetry is sampled.


@dataclass
class AverageRecall:
    """Accumulates BOP's average recall, one picture at a time."""

    models: Mapping[str, Model] = field(default_factory=dict)
    """What the data set says of each object, by our names."""
    min_visible: float = 0.0
    instances: int = 0
    right: dict[str, float] = field(default_factory=lambda: {"vsd": 0, "mssd": 0, "mspd": 0})
    """For each kind of error, how many instances were right, on average over its thresholds."""

    def add(self, example: Example, frame: Frame, estimates: Sequence[Estimate]) -> None:
        scored = example.scored(max(self.min_visible, 0 if example.targets else _MIN_VISIBLE))
        self.instances += len(scored)
        if scored and frame.depth is None:
            self.right.pop("vsd", None)
        for known in dict.fromkeys(label.known for label in scored):
            labels = [label for label in scored if label.known is known]
            own = sorted((e for e in estimates if e.name == known.name), key=lambda e: -e.score)
            measure = _PoseErrors(known, self.models.get(known.name), frame)
            for kind in self.right if own else ():
                errors = [[measure.errors(kind, a, e) for a in labels] for e in own[: len(labels)]]
                tables: Array = np.array(errors).transpose(2, 0, 1)
                counts = [len(match(table, limit)) for table in tables for limit in _THRESHOLDS]
                self.right[kind] += float(np.mean(counts))

    def to_json(self) -> dict[str, object]:
        """Gives the recalls in percent. VSD is left out unless every scored picture has depth."""
        recalls = {kind: 100 * n / max(self.instances, 1) for kind, n in self.right.items()}
        return {
            "bop_ar": round(float(np.mean(list(recalls.values()))), 1),
            "bop_recalls": {kind: round(recall, 1) for kind, recall in recalls.items()},
        }


class _PoseErrors:
    """Measures the errors of one object's poses in one picture, in the units of the thresholds."""

    def __init__(self, known: KnownObject, model: Model | None, frame: Frame) -> None:
        self._known, self._frame = known, frame
        self._diameter = model.diameter / 1000 if model else known.scan.diameter
        alike = _symmetries(known, model) if model else known.unseen_turns
        self._alike = alike or [Pose()]

    def errors(self, kind: str, label: Label, estimate: Estimate) -> Array:
        """Gives an estimate's errors: one for each of VSD's ten tolerances, or else just one."""
        truth, pose = label.camera_from_object, pose_at_true_size(label, estimate)
        scan, to_object = self._known.scan, self._known.object_from_scan
        if kind == "vsd":
            return self._visible_discrepancy(scan, truth @ to_object, pose @ to_object)
        points, lens = to_object.apply(scan.hull), self._frame.intrinsics

        def placed(one: Pose) -> Array:
            if kind == "mssd":
                return np.asarray(one.apply(points) / self._diameter)
            return np.asarray(lens.project(one.apply(points)) * _USUAL_WIDTH / lens.width / 100)

        found = placed(pose)
        misses = (np.linalg.norm(placed(truth @ turn) - found, axis=1) for turn in self._alike)
        return np.array([min(miss.max() for miss in misses)])

    def _visible_discrepancy(self, mesh: Mesh, truth: Pose, estimate: Pose) -> Array:
        """Gives VSD at each tolerance: the share of visible pixels where the surfaces differ."""
        lens, measured = self._frame.intrinsics, self._frame.depth
        assert measured is not None
        true, found = (draw(mesh, pose, lens).depth for pose in (truth, estimate))
        rows, columns = np.nonzero(np.isfinite(true) | np.isfinite(found))
        if not len(rows):
            return np.ones(len(_THRESHOLDS))
        stretch = np.linalg.norm(lens.rays(np.column_stack([columns, rows])), axis=1)
        true, found, measured = (each[rows, columns] * stretch for each in (true, found, measured))

        def shows(distance: Array) -> Array:
            in_front = (measured == 0) | (distance <= measured + _HIDDEN_BEHIND)
            return np.asarray(np.isfinite(distance) & in_front)

        both, either = shows(true) & np.isfinite(found), shows(true) | shows(found)
        gaps = np.abs(true[both] - found[both]) / self._diameter
        return np.asarray(1 - (gaps < _THRESHOLDS[:, None]).sum(axis=1) / max(either.sum(), 1))


def _symmetries(known: KnownObject, model: Model) -> list[Pose]:
    """Gives the data set's symmetries of an object, as transforms in the object's frame."""
    matrices = np.reshape(model.symmetries_discrete, (-1, 4, 4))
    flips = [Pose(), *(Pose(each[:3, :3], each[:3, 3] / 1000) for each in matrices)]
    turns = [
        Pose.at(np.divide(line.offset, 1000), unit(line.axis) * angle)
        @ Pose.at(np.divide(line.offset, -1000))
        for line in model.symmetries_continuous
        for angle in np.linspace(0, 2 * np.pi, _STEPS_OF_A_TURN, endpoint=False)
    ]
    to_object = known.object_from_bop
    return [to_object @ a @ b @ to_object.inverse() for a in turns or [Pose()] for b in flips]
