import re

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from calibration.board import Board, Corners
from calibration.closed_form import HALF_TURN
from calibration.intrinsics import fit_lens
from calibration.printing import write_pdf
from calibration.sightings import Sightings, find_in_files
from grasp_app.cameras.camera_files import read_camera
from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.images import images_in, write_image
from grasp_app.errors import InputError
from grasp_app.geometry import Pose


def test_a_dark_noisy_frame_has_no_board_and_is_not_searched(monkeypatch):
    monkeypatch.delattr(cv2, "findChessboardCornersSBWithMeta")
    noise = np.random.default_rng(0).normal(6, 5, (1080, 1920, 3)).clip(0, 255).astype(np.uint8)
    assert Board(9, 6, 0.025).find(noise) is None


@pytest.mark.parametrize("charuco", [None, "4X4_50"])
def test_corners_are_found_where_they_were_drawn(charuco):
    board = Board(7, 5, 0.03, charuco)
    picture = board.picture(60)
    found = board.find(cv2.cvtColor(cv2.GaussianBlur(picture, (0, 0), 1), cv2.COLOR_GRAY2RGB))
    wanted = board.points[found.ids, :2] * 2000 + (np.array(picture.shape[::-1]) - 1) / 2
    assert (
        min(np.abs(corners.pixels - wanted).max() for corners in (found, found.turned_round()))
        < 0.1
    )


def test_a_board_with_more_corners_than_declared_is_not_half_found():
    assert (
        Board(7, 5, 0.03).find(cv2.cvtColor(Board(9, 6, 0.03).picture(50), cv2.COLOR_GRAY2RGB))
        is None
    )


LENS = Intrinsics(640, 480, np.array([[600, 0, 340], [0, 600, 225], [0, 0, 1.0]]))


def photograph(sheet, pixels_per_metre, camera_from_sheet, blur=0.7):
    """Renders a flat grey picture, whose middle is its frame's origin, at three times the size."""
    fine = LENS.resized(1920, 1440).matrix @ camera_from_sheet.matrix[:3, [0, 1, 3]]
    middle = (np.array(sheet.shape[::-1]) - 1) / 2
    metres = np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, pixels_per_metre]])
    image = cv2.warpPerspective(sheet, fine @ metres, (1920, 1440), borderValue=128)
    image = cv2.GaussianBlur(
        cv2.resize(image, LENS.size, interpolation=cv2.INTER_AREA), (0, 0), blur
    )
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def sights(distance, spread=0.0):
    """Gives five poses of a board, tilted and moved in five directions."""
    ways = [np.array([np.cos(a), np.sin(a), 0]) for a in np.arange(5) * 2 * np.pi / 5 + 0.3]
    return [
        Pose.at(way * (spread, 0.7 * spread, 0) + (0, 0, distance), 0.5 * way + (0, 0, way[0] / 3))
        for way in ways
    ]


def folder_of(tmp_path, sheet, poses):
    """The sheet has 2 pixels a millimetre."""
    for number, pose in enumerate(poses):
        write_image(tmp_path / f"{number}.png", photograph(sheet, 2000, pose))
    return images_in(tmp_path)


def circles(columns, rows, staggered):
    """Draws rows 20 mm apart."""
    sheet = np.full((40 * rows + 81, 40 * columns * (1 + staggered) + 81), 255, np.uint8)
    for row, column in np.ndindex(rows, columns):
        x = 2 * column + row % 2 if staggered else column
        cv2.circle(sheet, (60 + 40 * x, 60 + 40 * row), 11, 0, -1, cv2.LINE_AA)
    return sheet


def kalibr_grid(columns, rows, gap):
    """Draws 30 mm tags from the bottom left, turned as Kalibr's, with squares `gap` pixels wide."""
    pitch = 60 + gap
    sheet = np.full((rows * pitch + gap, columns * pitch + gap), 255, np.uint8)
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    for row, column in np.ndindex(rows + 1, columns + 1):
        corner = sheet[row * pitch :, column * pitch :]
        corner[:gap, :gap] = 0
        if row < rows and column < columns:
            tag = family.generateImageMarker((rows - 1 - row) * columns + column, 60, borderBits=2)
            corner[gap:pitch, gap:pitch] = np.rot90(tag, 2)
    return np.pad(sheet, 40, constant_values=255)


def legacy_charuco():
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    layout = cv2.aruco.CharucoBoard((10, 8), 25, 18, markers)
    layout.setLegacyPattern(True)
    return np.pad(layout.generateImage((500, 400)), 40, constant_values=255)


@pytest.mark.parametrize(("distance", "blur"), [(2.8, 0.6), (2.2, 1.1)])
def test_a_small_blurred_board_is_found(distance, blur):
    board, pose = Board(9, 6, 0.025), Pose.at((0.3, 0.2, distance), (0.5, 0.2, 0.6))
    found = board.find(photograph(board.picture(10), 400, pose, blur))
    wanted = LENS.project(pose.apply(board.points))
    assert min(np.abs(c.pixels - wanted).mean() for c in (found, found.turned_round())) < 0.2


def test_a_board_in_a_dark_vignetted_picture_is_found():
    board, pose = Board(9, 6, 0.025), Pose.at((0.05, 0.04, 0.45), (0.4, 0.2, 0.3))
    falloff = 1 - 0.6 * ((np.indices((480, 640)).T - (240, 320)) ** 2).sum(axis=2).T / 400**2
    image = photograph(board.picture(50), 2000, pose) * 0.2 * falloff[..., None]
    image += np.random.default_rng(0).normal(6, 3, image.shape)
    found, wanted = (
        board.find(image.clip(0, 255).astype(np.uint8)),
        LENS.project(pose.apply(board.points)),
    )
    assert min(np.abs(c.pixels - wanted).mean() for c in (found, found.turned_round())) < 0.2


@pytest.mark.parametrize(
    ("board", "sheet", "pattern"),
    [
        (Board(9, 7, 0.025, "4X4_50", 0.72), legacy_charuco(), "checkerboard"),
        (Board(7, 6, 0.02), circles(7, 6, False), "circles"),
        (Board(4, 11, 0.02), circles(4, 11, True), "staggered-circles"),
        (Board(6, 4, 0.03), kalibr_grid(6, 4, 18), "apriltags"),
    ],
)
def test_other_kinds_of_board_give_the_lens_and_their_pose(tmp_path, board, sheet, pattern):
    poses = sights(0.5, 0.06)
    sightings = find_in_files(board, folder_of(tmp_path, sheet, poses))
    assert sightings.board.pattern == pattern
    assert np.allclose(fit_lens(sightings).lens.matrix, LENS.matrix, atol=5)
    for index, corners in sightings.found.items():
        seen = sightings.board.pose(corners, LENS)
        ways = [seen, seen @ HALF_TURN] if sightings.board.is_symmetric else [seen]
        assert min(map(poses[index].angle_to, ways)) < 0.01
        assert seen.position[2] == pytest.approx(0.5, abs=0.007)


def test_boards_that_run_out_of_the_picture_give_the_lens(tmp_path):
    board = Board(9, 6, 0.025)
    sightings = find_in_files(board, folder_of(tmp_path, board.picture(50), sights(0.36, 0.15)))
    assert len(sightings.cut_off) == 5
    assert np.allclose(fit_lens(sightings).lens.matrix, LENS.matrix, atol=3)


def test_a_grid_that_skips_rows_is_not_taken_for_the_board(monkeypatch):
    picture = Board(9, 9, 0.025).picture(40)
    skipping = np.stack(np.meshgrid(np.arange(9), np.arange(0, 9, 2)), axis=-1) * 40 + 67.5
    found = True, skipping.reshape(-1, 1, 2).astype(np.float32), np.zeros((5, 9))
    monkeypatch.setattr(cv2, "findChessboardCornersSBWithMeta", lambda *_: found)
    assert Board(9, 5, 0.025).find(cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)) is None


def test_a_part_of_a_grid_of_circles_is_not_taken_for_the_board():
    image = photograph(circles(7, 6, False), 2000, sights(0.5)[0])
    assert Board(6, 5, 0.02, pattern="circles").find(image) is None


@pytest.mark.parametrize(
    ("board", "sheet", "count", "cause"),
    [
        (Board(10, 7, 0.025), Board(9, 6, 0.025).picture(50), 1, "show a 9x6 checkerboard"),
        (Board(9, 7, 0.025, "5X5_100"), legacy_charuco(), 1, "--charuco 4X4_1000"),
        (Board(6, 4, 0.03), kalibr_grid(6, 4, 12), 5, "gaps are about 0.20"),
    ],
)
def test_a_board_other_than_the_declared_one_is_named(tmp_path, board, sheet, count, cause):
    with pytest.raises(InputError, match=cause):
        find_in_files(board, folder_of(tmp_path, sheet, sights(0.5)[:count]))


def test_repeated_pictures_do_not_count_as_views_of_the_lens():
    board = Board(9, 6, 0.025)
    views = [
        Corners("", np.arange(54), LENS.project(p.apply(board.points))) for p in sights(0.5)[:3]
    ]
    views += [view.turned_round() for view in views]
    with pytest.raises(InputError, match="only 3 distinct views"):
        fit_lens(Sightings(board, LENS.size, dict(enumerate(views))))


def test_pictures_with_mixed_exif_tags_are_taken_as_the_sensor_stored_them(tmp_path):
    board = Board(9, 6, 0.025)
    for number, (pose, tag) in enumerate(zip(sights(0.45, 0.06), (1, 3, 6, 3, 1), strict=True)):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = tag
        Image.fromarray(photograph(board.picture(50), 2000, pose)).save(
            tmp_path / f"{number}.jpg", exif=exif, quality=95
        )
    lens = fit_lens(find_in_files(board, images_in(tmp_path))).lens
    assert np.allclose(lens.matrix, LENS.matrix, atol=3)


def test_the_printed_board_is_at_true_scale(tmp_path):
    import matplotlib

    with matplotlib.rc_context({"pdf.compression": 0}):
        assert write_pdf(board := Board(9, 6, 0.025), tmp_path / "board.pdf") == "A4"
    placing = re.search(
        rb"([\d.]+) 0 0 -?([\d.]+)\s+[\d.]+\s+[\d.]+ cm\s+/I1 Do",
        (tmp_path / "board.pdf").read_bytes(),
    )
    assert np.allclose(np.array(placing.groups(), float) / 72 * 0.0254, board.size, atol=0.0002)


def test_real_photographs_give_opencvs_focal_length(cli, real_data, tmp_path):
    ending = cli(
        "calibrate",
        "intrinsics",
        real_data / "calibration/chessboard",
        "--board",
        "9x6",
        "--square",
        "25mm",
        "--out",
        tmp_path / "camera.yaml",
        "--json",
    )
    assert ending.json["camera_matrix"][0][0] == pytest.approx(535.9, rel=0.01)
    assert read_camera(tmp_path / "camera.yaml").matrix.tolist() == ending.json["camera_matrix"]
