"""Runs the tabletop paper's experiment, with its networks beside our estimator."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from grasp_app.app.workers import in_parallel
from grasp_app.cameras.camera_files import write_camera
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import read_image, write_image
from grasp_app.errors import InputError
from grasp_app.files.documents import PoseSection, Size, read_json, validate, write_json
from grasp_app.files.folders import refuse_file
from grasp_app.geometry import Pose
from grasp_app.objects import kinds
from grasp_app.objects.catalogue import KnownObject, built_in_objects
from grasp_app.objects.meshes import Mesh
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.scoring import MIN_SCORE

if TYPE_CHECKING:
    from grasp_app.training.tabletop import Baseline, Photograph

CAMERA = "camera_info.yaml"
# The share of the picture's width within which an estimate counts as central. Others are of things
# in the background.
_MAX_OFF_CENTRE = 0.2
Row = dict[str, Any]


class _Truth(BaseModel):
    """What `baseline render` writes beside each picture."""

    camera_from_object: PoseSection
    camera_from_table: PoseSection
    size: Size
    handle_is_hidden: bool = False


def three_kinds() -> list[KnownObject]:
    return [known for known in built_in_objects().values() if known.spec.kind]


def render(out: Path, instances: int, seed: int, jobs: int) -> Iterator[None]:
    """Renders the pictures, and yields once for each instance. Our heads were trained on none."""
    from sim.synthetic.turntable import LENS

    refuse_file(out)
    if out.is_dir() and any(out.iterdir()):
        raise InputError(f"{out} is not empty. Choose another folder.")
    write_camera(out / CAMERA, LENS)
    work = [(known.name, number) for known in three_kinds() for number in range(1, instances + 1)]
    return in_parallel(partial(_render_instance, out, seed), work, jobs)


def _render_instance(out: Path, seed: int, which: tuple[str, int]) -> None:
    known, number = built_in_objects()[which[0]], which[1]
    rng = np.random.default_rng([23, seed, known.spec.bop_id, number])
    mesh = kinds.instance(known, kinds.TAUGHT + 1000 * (seed + 1) + number).painted(
        kinds.paint(rng)
    )
    write_turns(out, f"{known.name}{number}", known, mesh, rng)


def write_turns(
    out: Path,
    name: str,
    known: KnownObject,
    mesh: Mesh,
    rng: np.random.Generator,
    directions: Iterable[int] = range(8),
) -> None:
    from sim.synthetic.turntable import turns

    for turn in turns(rng, known, mesh, _supplies(), directions):
        file = out / known.name / f"{name}_A{turn.direction + 1}_H{turn.height}.png"
        write_image(file, turn.grey)
        write_image(file.parent / "masks" / file.name, turn.mask.view(np.uint8) * 255)
        truth = {
            "camera_from_object": turn.camera_from_object.to_json(),
            "camera_from_table": turn.camera_from_table.to_json(),
            "size": mesh.size.tolist(),
            "handle_is_hidden": turn.handle_is_hidden,
        }
        write_json(file.with_suffix(".json"), truth)


@cache
def _supplies() -> Any:
    from sim.synthetic.supplies import Supplies

    return Supplies(subjects=three_kinds())


def by_baseline(baseline: "Baseline", photograph: "Photograph") -> Row:
    """Scores the paper's networks on one photograph.

    As in the paper, the direction network is told the class, and sees the masked picture.
    """
    return _truth(photograph) | {
        "recognised": baseline.kind_of(photograph.file) == photograph.kind,
        "direction": baseline.direction_of(photograph.file, photograph.kind)
        == photograph.direction,
    }


def by_ours(lens: Intrinsics, weights: Path | None, photograph: "Photograph") -> Row:
    """Scores our estimator on one photograph.

    The class and the direction come from the whole picture alone. Only the position and the size
    are estimated with the table's pose given.
    """
    row, frame = _truth(photograph), Frame(read_image(photograph.file), lens)
    found = _in_the_middle(_detector(weights).examine(frame).estimates, lens)
    if found is None or found.name != photograph.kind:
        return row | {"recognised": False, "direction": False, "sure": False, "error_deg": 180.0}
    yaw = _direction(found.pose)
    row |= {
        "recognised": True,
        "sure": found.score >= MIN_SCORE,
        "direction": round(yaw / (np.pi / 4)) % 8 == photograph.direction,
    }
    if "camera_from_object" in row:
        truth, table = (
            Pose.from_quaternion(**row[f"camera_from_{k}"]) for k in ("object", "table")
        )
        row["error_deg"] = abs(np.angle(np.exp(1j * (yaw - _direction(truth))), deg=True))
        if placed := _in_the_middle(_detector(weights).examine(frame, table).estimates, lens):
            row["position_error_mm"] = 1000 * placed.pose.distance_to(truth)
            row["size_error_mm"] = 1000 * np.abs(placed.known.size - row["size"]).mean()
    return row


def scores(rows: Sequence[Row]) -> dict[str, Row]:
    """Gives each class's percentages of right answers, and its median errors."""
    groups = {
        name: [r for r in rows if r["group"] == name] for name in sorted({r["group"] for r in rows})
    }
    return {
        name: {"pictures": len(some)}
        | {
            key: round(100 * float(np.mean([r[key] for r in some])), 1)
            for key in ("recognised", "direction", "sure")
            if key in some[0]
        }
        | {
            key: round(float(np.median(errors)), 1)
            for key in ("error_deg", "position_error_mm", "size_error_mm")
            if "camera_from_object" in some[0] and (errors := [r[key] for r in some if key in r])
        }
        for name, some in groups.items()
    }


def _truth(photograph: "Photograph") -> Row:
    file = photograph.file.with_suffix(".json")
    truth: Row = {}
    if file.is_file():
        truth = validate(_Truth, read_json(file), file).model_dump()
    return truth | {
        "group": photograph.kind + ", handle hidden" * truth.get("handle_is_hidden", False)
    }


@cache
def _detector(weights: Path | None) -> Detector:
    """Makes a detector with no least score, since the baseline too must always name a class."""
    return Detector([known.name for known in three_kinds()], weights, min_score=0)


def _in_the_middle(found: list[Estimate], lens: Intrinsics) -> Estimate | None:
    def off_centre(estimate: Estimate) -> float:
        return float(
            np.linalg.norm(lens.project([estimate.pose.position])[0] - np.divide(lens.size, 2))
        )

    return next((each for each in found if off_centre(each) < _MAX_OFF_CENTRE * lens.width), None)


def _direction(camera_from_object: Pose) -> float:
    """Gives an object's yaw: 0 rad with its front to the camera, and anticlockwise from above."""
    x, _, z = camera_from_object.inverse().position
    return float(np.arctan2(x, z))
