from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from calibration import closed_form
from calibration.board import Board, Corners
from calibration.hand_eye import calibrate_hand_eye
from calibration.pairing import Pairing
from calibration.pose_files import read_poses
from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Pose, unit
from tests.unit.calibration.drawn_sets import POOR, SOUND, draw_set

BOARD, LENS = Board(9, 6, 0.025), Intrinsics.ideal(640, 480, 600)
MOUNT = Pose.at((0.04, -0.02, 0.18), unit([1, 1, 0]) * np.pi)
ANCHOR = Pose.at((0.6, 0.1, 0), (3, 0.2, 0))


def session(seed=0, count=12, mount="hand", noise=0.0, turns=(0.3, 0.3, 0.6)):
    """Corners, and the hand's poses."""
    rng = np.random.default_rng(seed)
    seen = [Pose.at(rng.normal((0, 0, 0.5), 0.04), rng.normal(0, turns)) for _ in range(count)]
    movers = [ANCHOR @ (MOUNT @ board).inverse() for board in seen]
    pixels = [
        LENS.project(board.apply(BOARD.points)) + rng.normal(0, noise, (54, 2)) for board in seen
    ]
    hands = [
        (mover if mount == "hand" else mover.inverse()).nudged(rng.normal(0, noise / 600, 6))
        for mover in movers
    ]
    return [Corners(f"view{i}", np.arange(54), p) for i, p in enumerate(pixels)], hands


@pytest.mark.parametrize("mount", ["hand", "fixed"])
def test_a_camera_turned_by_exactly_180_degrees_is_found_exactly(mount):
    fit = calibrate_hand_eye(BOARD, LENS, *session(mount=mount, count=10), mount)
    assert np.allclose(fit.mount.matrix, MOUNT.matrix, atol=1e-6)
    assert fit.complaint is None


def test_the_closed_form_alone_is_exact_too():
    views, hands = session()
    start = closed_form.solve(hands, [BOARD.pose(view, LENS) for view in views])
    assert np.allclose(start.mount.matrix, MOUNT.matrix, atol=1e-5)


def test_views_counted_from_the_other_end_are_named_and_mended():
    views, hands = session(noise=0.2)
    clean = calibrate_hand_eye(BOARD, LENS, views, hands, "hand")
    mixed = [view.turned_round() if i in (0, 4, 9) else view for i, view in enumerate(views)]
    fit = calibrate_hand_eye(BOARD, LENS, mixed, hands, "hand")
    assert fit.turned_round == ["view0", "view4", "view9"]
    assert fit.mount.distance_to(clean.mount) < 1e-5


@pytest.mark.long
def test_a_stale_pose_is_rejected_and_the_interval_covers_the_truth():
    covered = 0
    for seed in range(100):
        views, hands = session(seed, 15, noise=0.3)
        hands[7] = hands[6]
        fit = calibrate_hand_eye(BOARD, LENS, views, hands, "hand")
        assert "view7" in fit.rejected
        assert 0.1 < fit.holdout_error_mm < 4
        covered += fit.mount.distance_to(MOUNT) * 1000 <= fit.position_interval_mm
    assert 90 <= covered <= 99


@pytest.mark.parametrize(
    ("turns", "cause"), [((0, 0, 0), "hardly turns"), ((0, 0, 0.6), "only about the base's axis")]
)
def test_motion_that_cannot_fix_the_answer_is_refused(turns, cause):
    with pytest.raises(InputError, match=cause):
        calibrate_hand_eye(BOARD, LENS, *session(noise=0.2, turns=turns), "hand")


@pytest.mark.parametrize(("declared", "passes"), [(0.0253, True), (0.024, False), (0.030, False)])
def test_the_square_is_checked_against_the_arms_motion(declared, passes):
    fit = calibrate_hand_eye(Board(9, 6, declared), LENS, *session(noise=0.1), "hand")
    assert fit.fitted_square == pytest.approx(0.025, rel=0.004)
    assert fit.complaint is None if passes else "fits 25.0 mm" in fit.complaint


@pytest.mark.parametrize("mount", ["hand", "fixed"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda hands: [Pose(h.rotation, h.position * 1000) for h in hands], "--units mm"),
        (lambda hands: [h.inverse() for h in hands], "other way round"),
        (lambda hands: hands[1:] + hands[:1], "do not fit"),
        (
            lambda hands: [Pose.from_quaternion(h.position, h.quaternion_wxyz) for h in hands],
            "--quaternion",
        ),
    ],
)
def test_misread_poses_never_give_an_answer(mount, spoil, cause):
    views, hands = session(mount=mount, noise=0.2)
    spoilt = spoil(hands)
    other = {
        "--quaternion": [
            Pose.from_quaternion(h.position, np.roll(h.quaternion_xyzw, -1)) for h in spoilt
        ]
    }
    with pytest.raises(InputError, match=cause):
        calibrate_hand_eye(BOARD, LENS, views, spoilt, mount, other)


def test_several_wrong_views_are_rejected():
    views, hands = session(count=15, noise=0.3)
    hands[3], hands[7], hands[11] = (
        hands[2],
        hands[7].shifted((0.02, 0, 0)),
        hands[11].shifted((60, 0, 0)),
    )
    fit = calibrate_hand_eye(BOARD, LENS, views, hands, "hand")
    assert (list(fit.rejected), fit.complaint) == (["view3", "view7", "view11"], None)
    assert fit.mount.distance_to(MOUNT) < 0.003


def test_more_pictures_from_one_pose_change_nothing():
    views, hands = session(count=10, noise=0.5)
    alone = calibrate_hand_eye(BOARD, LENS, views, hands, "hand")
    fit = calibrate_hand_eye(BOARD, LENS, views + views[-1:] * 19, hands + hands[-1:] * 19, "hand")
    assert (fit.complaint, fit.poses) == (None, 10)
    assert fit.mount.distance_to(alone.mount) < 1e-5
    assert fit.position_interval_mm == pytest.approx(alone.position_interval_mm, rel=0.05)
    with pytest.raises(InputError, match="only 4 distinct poses"):
        calibrate_hand_eye(BOARD, LENS, views[:4] * 5, hands[:4] * 5, "hand")


@pytest.mark.parametrize("first", [3, 7, 13])
@pytest.mark.parametrize("mount", ["hand", "fixed"])
def test_a_camera_that_was_bumped_is_noticed(mount, first):
    views, hands = session(count=15, mount=mount, noise=0.3)
    views[first:] = [
        replace(view, pixels=view.pixels + np.array([20, 0])) for view in views[first:]
    ]
    complaint = calibrate_hand_eye(BOARD, LENS, views, hands, mount).complaint
    assert f"moved: the views from view{first} on" in complaint


def test_a_bump_between_two_rounds_of_the_same_poses_is_noticed():
    views, hands = session(count=8, noise=0.3)
    later = [replace(view, pixels=view.pixels + 8) for view in views]
    assert "moved" in calibrate_hand_eye(BOARD, LENS, views + later, hands * 2, "hand").complaint


def test_a_camera_file_for_another_lens_is_noticed():
    fit = calibrate_hand_eye(BOARD, Intrinsics.ideal(640, 480, 625), *session(noise=0.1), "hand")
    assert "625 px there, but the views fit 60" in fit.complaint


def test_a_result_that_is_too_uncertain_fails_and_does_not_blame_the_square():
    views, hands = session(seed=1, count=6, noise=1.5, turns=(0.07, 0.07, 0.07))
    assert "too uncertain to use" in calibrate_hand_eye(BOARD, LENS, views, hands, "hand").complaint


@pytest.mark.parametrize("rotation", ["rotvec", "xyz", "ZYX", "ZYZ"])
def test_the_pictures_tell_what_three_angles_mean(tmp_path, rotation):
    views, hands = session(noise=0.5)
    turns = Rotation.from_matrix([hand.rotation for hand in hands])
    angles = turns.as_rotvec() if rotation == "rotvec" else turns.as_euler(rotation, degrees=True)
    np.savetxt(tmp_path / "poses.txt", np.hstack([[hand.position for hand in hands], angles]))
    readings = read_poses(tmp_path / "poses.txt").readings
    pairing = Pairing(BOARD, [BOARD.pose(view, LENS) for view in views], "hand")
    assert pairing.choose(readings) == rotation
    with pytest.raises(InputError, match="--rotation"):
        pairing.choose({"one": hands, "another": readings[rotation]})


@pytest.mark.parametrize("each", [1, pytest.param(25, marks=pytest.mark.long)])
def test_sound_sets_pass_and_the_interval_holds_the_truth(each):
    """With -s, it prints the manual's table."""
    passed, held, ratios = {}, {}, []
    for kind in SOUND + POOR:
        results = []
        for drawn in (draw_set(kind, seed) for seed in range(each)):
            with suppress(InputError):
                if not (fit := drawn.calibrate()).complaint:
                    results.append(
                        (fit.mount.distance_to(drawn.truth) * 1000, fit.position_interval_mm)
                    )
        passed[kind], held[kind] = len(results), sum(error <= bound for error, bound in results)
        ratios += [error / bound for error, bound in results]
        print(kind, passed[kind], held[kind], np.median(results or [(0, 0)], axis=0).round(1))
    print(f"error over interval: median {np.median(ratios):.2f}, worst {max(ratios):.2f}")
    assert sum(passed[kind] for kind in SOUND) >= 0.9 * each * len(SOUND)
    assert sum(held.values()) >= (0.93 if each > 1 else 0.75) * sum(passed.values())
    assert np.median(ratios) > 0.25  # An interval could also hold the truth by being useless.


def test_the_real_kuka_set(cli, real_data, tmp_path):
    folder = real_data / "calibration/kuka"
    ending = cli(
        "calibrate", "hand-eye", folder, "--poses", folder / "RobotPosesVec.txt",
        "--board", "28x17", "--square", "20mm", "--mount", "hand",
        "--out", tmp_path / "kuka.yaml", "--json",
    )  # fmt: skip
    assert ending.json["holdout_error_mm"] <= 1.74  # What OpenCV's best solvers give.
    assert np.allclose(
        ending.json["hand_from_camera"]["position"], (0.2579, 0.0333, -0.1032), atol=0.004
    )


def test_unequal_counts_are_refused(cli, tmp_path):
    (tmp_path / "poses.txt").write_text("0 0 0 0 0 0 1\n" * 6)
    for index in range(5):
        (tmp_path / f"{index}.png").touch()
    ending = cli(
        "calibrate",
        "hand-eye",
        tmp_path,
        "--poses",
        tmp_path / "poses.txt",
        "--board",
        "9x6",
        "--square",
        "25mm",
        "--mount",
        "hand",
        "--out",
        tmp_path / "out.yaml",
    )
    assert ending.status == 2
    assert "5 pictures, but there are 6 poses" in ending.err
