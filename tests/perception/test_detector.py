from dataclasses import replace
from threading import Event

import cv2
import numpy as np
import pytest

from grasp_app import Detector, Frame, Intrinsics, Pose, Tracker
from grasp_app.datasets.bop import read_scene
from grasp_app.errors import InputError
from grasp_app.evaluation import metrics
from grasp_app.files.folders import MODELS
from grasp_app.objects.catalogue import cuboid, find_object, upright
from grasp_app.objects.measured import measured_object
from grasp_app.perception.backbone import LAYERS, Backbone
from grasp_app.perception.constraints import rest_on, with_tilt_in_doubt
from grasp_app.perception.detector import Detection, overlap
from grasp_app.perception.estimates import Estimate, with_size_error
from grasp_app.perception.refiner import refine
from grasp_app.perception.spinning import spun
from grasp_app.perception.verification import verify
from grasp_app.perception.views import Picture
from tests.support import photograph

SUGAR, SOUP, MUSTARD = map(find_object, ("sugar", "soup", "mustard"))
FRONT = Pose.at((0.02, 0.01, 0.6), (0, np.pi, 0)) @ Pose.at((0, 0, 0), (-0.4, 0.5, 0))


def error(known, truth, pose):
    return metrics.add(known.mesh.hull, truth, pose)


@pytest.mark.slow
def test_the_backbone_is_dinov2():
    import torch
    from transformers import Dinov2Config, Dinov2Model

    from grasp_app.files import assets

    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    reference = Dinov2Model.from_pretrained(assets.BACKBONE.folder(), config=config)
    image = cv2.resize(SUGAR.mesh.texture, (140, 98), interpolation=cv2.INTER_AREA)
    pixels = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    states = reference(
        torch.tensor(pixels).float().permute(2, 0, 1)[None], output_hidden_states=True
    ).hidden_states
    wanted = (
        torch.cat([torch.nn.functional.layer_norm(states[k][0, 1:], [384]) for k in LAYERS], 1)
        .detach()
        .numpy()
    )
    assert np.abs(Backbone(int8=False)(image).reshape(70, -1) - wanted).max() < 2e-3
    assert np.corrcoef(Backbone(int8=True)(image).ravel(), wanted.ravel())[0, 1] > 0.99


def test_it_finds_each_instance_and_says_why_others_are_absent(detector):
    things = [(SOUP, FRONT.shifted((x, 0, 0))) for x in (-0.2, -0.12)] + [
        (MUSTARD, FRONT.shifted((0.1, 0, 0.1)))
    ]
    detection = detector.examine(replace(photograph(things), depth=None))
    found = sorted(detection.estimates, key=lambda estimate: estimate.pose.position[0])
    assert [estimate.name for estimate in found] == ["soup", "soup", "mustard"]
    assert (
        max(error(known, pose, e.pose) for (known, pose), e in zip(things, found, strict=True))
        < 0.006
    )
    assert {rejection.name for rejection in detection.rejections} >= {"cracker", "meat", "sugar"}


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_blank_picture_holds_nothing(detector, shade):
    assert (
        detector.detect(np.full((90, 400, 3), shade, np.uint8), Intrinsics.ideal(400, 90, 300))
        == []
    )


@pytest.mark.parametrize(
    ("distortion", "fisheye"), [([-0.25, 0.06, 0, 0, 0], False), ([0.02, 0, 0, 0], True)]
)
def test_any_lens_and_resolution_give_the_same_pose(detector, distortion, fisheye):
    truth = FRONT.shifted((0.15, 0.05, 0))
    ideal = photograph([(SUGAR, truth)])
    lens = Intrinsics(
        1100, 700, Intrinsics.ideal(1100, 700, 1100).matrix, np.array(distortion, float), fisheye
    )
    pixels = (
        ideal.intrinsics.project(lens.rays(np.indices(lens.size).T))
        .astype("f4")
        .reshape(700, 1100, 2)
    )
    (found,) = detector.detect(cv2.remap(ideal.image, pixels, None, cv2.INTER_LINEAR), lens)
    assert error(SUGAR, truth, found.pose) < 0.005


def test_depth_corrects_the_distance_of_an_oversized_object(detector):
    frame = photograph([(SUGAR, FRONT)], size=1.035)
    (alone,), (with_depth,) = (
        detector.detect(frame.image, frame.intrinsics, d) for d in (None, frame.depth)
    )
    assert alone.pose.distance_to(FRONT) > 0.015
    assert with_depth.pose.distance_to(FRONT) < 0.005


def test_a_poster_of_an_object_is_not_reported_where_depth_shows_it_far_behind(detector):
    frame = photograph([(SUGAR, FRONT)])
    detection = detector.examine(replace(frame, depth=np.full_like(frame.depth, 0.9)))
    assert not detection.estimates
    assert any("depth map" in rejection.reason for rejection in detection.rejections)


@pytest.mark.parametrize("plain", [False, True])
def test_refinement_converges_with_print_or_on_the_outline_alone(plain):
    known = replace(MUSTARD)
    if plain:
        vars(known)["mesh"] = MUSTARD.mesh.painted(np.full((8, 8, 3), (220, 190, 30), np.uint8))
    start = FRONT.nudged(np.array([0.006, -0.004, 0.025, 0.05, -0.05, 0.05]))
    fit = refine(Picture(photograph([(known, FRONT)])), known, start)
    assert error(known, FRONT, fit.camera_from_object) < (0.008 if plain else 0.002)


def test_spinning_finds_the_one_mark_on_a_round_thing_that_refining_misses():
    can, (x, y, z) = replace(SOUP), SOUP.mesh.vertices.T
    rings = (
        np.repeat(np.resize([60, 220, 140], 16), 4 * 128 * 3).astype(np.uint8).reshape(64, 128, 3)
    )
    rings[20:44, 62:66] = 250, 0, 0
    uv = np.column_stack([np.arctan2(x, z) / 2 / np.pi, y / SOUP.size[1]]) + 0.5
    vars(can)["mesh"] = replace(SOUP.mesh, uv=uv, texture=rings)
    picture = Picture(photograph([(can, FRONT)]))
    fit = refine(picture, can, FRONT @ Pose.at((0, 0, 0), (0, -0.8, 0)))
    assert fit.camera_from_object.angle_to(FRONT) > 0.5
    (better,) = spun(picture, Estimate(can, fit.camera_from_object, fit.covariance, 1))
    assert better.angle_to(FRONT) < 0.1


def test_a_look_alike_in_other_hues_is_doubted_but_a_tinted_light_is_not():
    def odds(change):
        frame = photograph([(SUGAR, FRONT)])
        picture = Picture(replace(frame, image=np.ascontiguousarray(change(frame.image), np.uint8)))
        return verify(picture, SUGAR, refine(picture, SUGAR, FRONT)).extra_odds

    assert (
        odds(lambda image: image * (1, 0.8, 0.5)) > 2 and odds(lambda image: image[..., ::-1]) < -2
    )


def test_a_can_that_seems_to_lean_from_above_is_stood_up_under_its_lid():
    truth, lid = upright((0.6, 0, SOUP.size[1] / 2), 1), Pose.at((0.6, 0, SOUP.size[1]))
    leaning = lid @ Pose.at((0, 0, 0), (0.15, 0.1, 0)) @ lid.inverse() @ truth
    seen = Estimate(SOUP, leaning, np.diag([1e-6] * 3 + [2e-4] * 3), 1)
    rested = rest_on(with_tilt_in_doubt(seen), Pose(), 0.0025)
    assert leaning.distance_to(truth) > 0.008 and rested.pose.distance_to(truth) < 0.002
    assert rested.pose.angle_to(truth) < np.radians(1)


def test_a_table_fixes_the_distance_but_does_not_flatten_a_leaning_object():
    table = Pose.looking_at((-0.5, 0, 0.4), (0, 0, 0)).inverse()
    for lean in (0, np.radians(8)):
        truth = Pose.at((0, 0, 0), (lean - np.pi / 2, 0, 0))
        truth = table @ truth.shifted((0, 0, -truth.apply(SOUP.mesh.hull)[:, 2].min()))
        seen = Pose(truth.rotation, truth.position * 1.025)
        covariance = with_size_error(np.diag([1e-6] * 3 + [1e-4] * 3), seen)
        rested = rest_on(Estimate(SOUP, seen, covariance, 1), table, 0.001)
        assert rested.pose.distance_to(truth) < 0.002
        assert rested.pose.angle_to(truth) < np.radians(0.5)
    assert (
        rest_on(
            Estimate(SOUP, Pose(seen.rotation, seen.position * 0.7), covariance, 1), table, 0.001
        )
        is None
    )


def test_tracking_follows_knows_when_it_is_lost_and_finds_it_again(detector):
    tracker, reports = Tracker(detector), []
    for index in range(24):
        time = index / 30
        truth = FRONT.nudged(np.array([0.15, 0, 0.05, 0, 0.5, 0.2]) * time)
        frame = replace(photograph([] if 8 <= index < 11 else [(SUGAR, truth)], time), depth=None)
        found = tracker.update(frame).estimates
        assert all(e.time == time and error(SUGAR, truth, e.pose) < 0.006 for e in found)
        reports.append(len(found))
    assert reports[:11] == [1] * 8 + [0] * 3
    assert reports[-5:] == [1] * 5


class HeldDetector:
    """Knows where the objects are, and after its first answer gives none until it is let go."""

    def __init__(self, things_at):
        self.things_at, self.let_go, self.calls = things_at, Event(), 0

    def examine(self, frame):
        self.calls += 1
        assert self.calls == 1 or self.let_go.wait(60)
        things = self.things_at(frame.time)
        return Detection([Estimate(*each, np.eye(6) * 1e-6, 1, frame.time) for each in things], [])


def test_tracking_goes_on_during_a_search_whose_find_is_then_followed_to_where_it_is_now():
    def things_at(time):
        soup = [(SOUP, FRONT.shifted((0.1 * (time - 2) - 0.2, 0, 0)))] if time > 1 else []
        return [(SUGAR, FRONT.shifted((0.1, 0, 0))), *soup]

    def update(time):
        return tracker.update(replace(photograph(things_at(time), time), depth=None)).estimates

    tracker = Tracker(detector := HeldDetector(things_at))
    for time in [*np.arange(0, 2, 0.4), *np.arange(2, 2.6, 0.05)]:
        assert [(each.name, each.time) for each in update(time)] == [("sugar", time)]
    detector.let_go.set()
    found = next(found for time in np.arange(2.6, 3.5, 0.005) if len(found := update(time)) == 2)
    assert error(*things_at(found[1].time)[1], found[1].pose) < 0.008


def test_one_depth_map_keeps_correcting_the_distance_in_the_frames_after_it(detector):
    tracker, frame = Tracker(detector), photograph([(SUGAR, FRONT)], size=1.035)
    tracker.update(frame)
    (later,) = tracker.update(replace(frame, time=0.03, depth=None)).estimates
    assert later.pose.distance_to(FRONT) < 0.005


def test_an_object_in_the_hollow_of_another_does_not_clash_with_it():
    bar = cuboid(np.array([0.3, 0.04, 0.04]))[:8]
    arms = np.add(bar, (0, 0.13, 0)), np.add(bar[:, [1, 0, 2]], (0.13, 0, 0))
    angle = measured_object(np.vstack(arms))
    vars(angle)["mesh"] = replace(angle.mesh, pieces=arms)

    def clashes(position):
        return overlap(Estimate(angle, Pose(), None, 1), Estimate(SOUP, Pose.at(position), None, 1))

    assert not clashes((0, 0, 0)) and clashes((0.13, 0, 0))


def test_weights_for_another_object_or_of_another_kind_are_refused(tmp_path):
    (tmp_path / "soup.onnx").write_bytes((MODELS / "meat.onnx").read_bytes())
    with pytest.raises(InputError, match="not a head for 'soup'"):
        Detector(weights=tmp_path)
    (tmp_path / "soup.onnx").write_text("hello")
    with pytest.raises(InputError, match="not a head"):
        Detector(weights=tmp_path)


def test_an_array_that_is_not_8_bit_rgb_is_refused():
    with pytest.raises(InputError, match="8-bit RGB"):
        Frame(np.zeros((4, 4), float), Intrinsics.ideal(4, 4, 4))


def test_real_photographs_reach_the_target(cli, real_data, tmp_path):
    scores = cli("evaluate", real_data / "ycbv/test", "--json", "--out", tmp_path).json
    assert scores["mean"]["instances"] == 28
    assert scores["mean"]["add_auc"] >= 70
    assert scores["false_positives"] <= 1
    assert {"accuracy.png", "worst_cases.png", "graspapp_ycbv-test.csv"} <= {
        file.name for file in tmp_path.iterdir()
    }


def test_tracking_a_still_scene_does_not_jitter(detector, real_data):
    tracker, misses = Tracker(detector), {"sugar": [], "meat": []}
    for index, example in enumerate(read_scene(real_data / "ycbv/still/000049")):
        truths = {label.known.name: label.camera_from_object for label in example.labels.values()}
        for estimate in tracker.update(replace(example.frame(), time=index / 30)).estimates:
            misses[estimate.name].append(truths[estimate.name].step_to(estimate.pose))
    for steps in misses.values():
        position, rotation = np.sqrt(np.var(steps, axis=0).reshape(2, 3).sum(axis=1))
        assert len(steps) == 20
        assert position <= 0.002
        assert np.degrees(rotation) <= 0.5
