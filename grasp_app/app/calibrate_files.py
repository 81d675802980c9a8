"""Calibrates a lens or a camera's mount from a folder of pictures, with no robot connected."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calibration.board import Board
from calibration.exchange import Axes, import_easy_handeye
from calibration.hand_eye import LENS_ERROR, calibrate_hand_eye
from calibration.intrinsics import fit_lens
from calibration.pairing import Mount, Pairing
from calibration.pose_files import PoseFile
from calibration.sightings import MIN_VIEWS, find_in_files
from grasp_app.cameras.camera_files import read_camera, write_camera
from grasp_app.cameras.images import images_in
from grasp_app.cameras.sources import picture_sizes
from grasp_app.errors import InputError
from grasp_app.files.documents import read_yaml, write_yaml
from grasp_app.files.folders import refuse_unrelated
from grasp_app.robot.calibration import FORMAT_VERSION, Lens


def calibrate_lens(board: Board, folder: Path, out: Path) -> dict[str, Any]:
    """Fits a lens to pictures of a board, writes it to `out` if it passes, and gives a summary."""
    refuse_unrelated(
        out,
        "a ROS camera_info file",
        lambda old: {"image_width", "camera_matrix", "distortion_model"} <= set(read_yaml(old)),
    )
    sightings = find_in_files(board, images_in(folder))
    fit = fit_lens(sightings)
    if not fit.complaint:
        write_camera(out, fit.lens)
    return {
        "passed": fit.complaint is None,
        "message": fit.complaint,
        "camera_matrix": fit.lens.matrix.tolist(),
        "distortion": fit.lens.distortion.tolist(),
        "rms_px": fit.rms_px,
        "holdout_error_mm": fit.holdout_error_mm,
        "focal_error_percent": 100 * fit.focal_error,
        "coverage_percent": round(100 * float((fit.coverage > 0).mean())),
        "pattern": sightings.board.pattern,
        "views": fit.views,
        "cut_off": [view.name for view in sightings.cut_off],
        "rejected": list(fit.rejected),
        "rejected_because": fit.rejected,
        "file": None if fit.complaint else str(out),
    }


def calibrate_mount(
    board: Board, folder: Path, poses: PoseFile, mount: Mount, camera: Path | None, out: Path
) -> dict[str, Any]:
    """Runs a hand-eye calibration, writes it to `out` if it passes, and gives a summary."""
    _refuse_unless_imported(out)
    files = _paired(images_in(folder), poses, folder)
    given = read_camera(camera, sizes=picture_sizes([str(folder)])) if camera else None
    sightings = find_in_files(board, files, given.size if given else None)
    if given and given.size != sightings.size:
        raise InputError(
            "The pictures are {}x{}, but {} is for {}x{}.".format(
                *sightings.size, camera, *given.size
            )
        )
    board, views = sightings.board, list(sightings.found.values())
    if len(views) < MIN_VIEWS:
        raise InputError(
            f"The whole board shows in {len(views)} of {len(files)} pictures, and {MIN_VIEWS} are "
            "needed. Only a ChArUco board or an AprilTag grid may run out of the picture."
        )
    readings, misreadings = (
        {name: [each[i] for i in sightings.found] for name, each in options.items()}
        for options in (poses.readings, poses.misreadings)
    )
    lens = given or fit_lens(sightings).lens
    rotation = Pairing(board, [board.pose(view, lens) for view in views], mount).choose(readings)
    fit = calibrate_hand_eye(
        board, lens, views, readings[rotation], mount, misreadings, LENS_ERROR if given else None
    )
    result = {"hand_from_camera" if mount == "hand" else "base_from_camera": fit.mount.to_json()}
    errors = {
        "rms_px": fit.rms_px,
        "holdout_error_mm": fit.holdout_error_mm,
        "position_within_mm": fit.position_interval_mm,
        "fitted_square_mm": fit.fitted_square * 1000,
    }
    errors = {name: round(float(value), 3) for name, value in errors.items()}
    if not fit.complaint:
        about = {"format_version": FORMAT_VERSION, "source": "imported"}
        write_yaml(
            out,
            about
            | result
            | {"intrinsics": Lens.of(fit.lens).model_dump(mode="json"), "errors": errors},
        )
    cut_off = {view.name: "the board runs out of the picture" for view in sightings.cut_off}
    rejected = sightings.rejected | cut_off | fit.rejected
    return {
        "passed": fit.complaint is None,
        "message": fit.complaint,
        **result,
        **errors,
        "camera_matrix": fit.lens.matrix.tolist(),
        "views": len(files) - len(rejected),
        "distinct_poses": fit.poses,
        "pattern": board.pattern,
        "rotation": rotation,
        "turned_round": fit.turned_round,
        "rejected": list(rejected),
        "rejected_because": rejected,
        "file": None if fit.complaint else str(out),
    }


def import_calibration(
    file: Path, out: Path, axes: Axes | None, lens_offset: Sequence[float] | None
) -> None:
    _refuse_unless_imported(out)
    import_easy_handeye(file, axes, lens_offset).save(out)


def _refuse_unless_imported(out: Path) -> None:
    """Refuses to overwrite any other file, such as a calibration that the robot made of itself."""
    refuse_unrelated(
        out,
        "an imported or hand-eye calibration",
        lambda old: read_yaml(old).get("source") == "imported",
    )


def _paired(files: Sequence[Path], poses: PoseFile, folder: Path) -> Sequence[Path]:
    """Gives each pose's picture: by name if the poses name pictures, else in counting order."""
    by_name = {key: file for file in files for key in (file.stem, file.name)}
    names = [name.replace("\\", "/").rsplit("/", 1)[-1] for name in poses.names or ()]
    if any(name in by_name for name in names):
        if missing := [name for name in names if name not in by_name]:
            raise InputError(f"The poses name {missing[0]}, which is not in {folder}.")
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"The poses name {twice[0]} twice. Each picture needs one pose.")
        return [by_name[name] for name in names]
    if len(files) != len(poses.poses):
        raise InputError(
            f"{folder} has {len(files)} pictures, but there are {len(poses.poses)} poses. "
            "Each picture needs one."
        )
    return files
