"""Our compiled loops, against the libraries that do the same more slowly."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from grasp_app import Pose
from grasp_app.geometry import random_rotation
from grasp_app.objects.catalogue import find_object
from grasp_app.perception import backbone, matching
from grasp_app.perception.heads import open_head
from grasp_app.perception.three_points import three_point_poses
from grasp_app.simd import has_dot_products

SUGAR = find_object("sugar")
ON_X86 = pytest.mark.skipif(not has_dot_products(), reason="the integer kernels need AVX2")

PRODUCTS = """
import numba, numpy as np
from grasp_app.perception.tiles import packed
from grasp_app.simd import multiply

run = numba.njit(lambda words, weights, out: multiply(words, weights, 1, len(words), out, 0))
rng, out = np.random.default_rng(0), np.empty((16, 16), "f4")
for kinds, values in (("u1 i1 u4", (0, 255)), ("i2 i2 i4", (-900, 1, 800))):
    of_token, of_weight, of_word = kinds.split()
    tokens = rng.choice(values, (16, 40)).astype(of_token)
    weights = rng.choice((-64, 3, 64), (32, 40)).astype(of_weight)
    run(tokens.view(of_word).T.copy(), packed(weights), out)
    assert (out == weights[16:].astype(int) @ tokens.T).all()
"""


@ON_X86
@pytest.mark.slow
@pytest.mark.parametrize("features", ["+avx,+avx2,+fma", "+sse2"])
def test_the_dot_products_are_exact_on_older_processors(features):
    older = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", PRODUCTS], env=os.environ | older, check=True)


def test_the_backbone_gives_the_same_however_many_threads_share_a_pass(monkeypatch):
    monkeypatch.setattr(backbone, "_SHARED_FROM", 0)
    image = cv2.resize(SUGAR.mesh.texture, (14 * 11, 14 * 7), interpolation=cv2.INTER_AREA)
    alone, shared = (backbone.Backbone(threads=count)(image) for count in (1, 3))
    assert np.allclose(alone, shared, atol=1e-3)


def test_two_threads_encode_their_images_side_by_side(monkeypatch):
    both_inside = threading.Barrier(2, timeout=10)
    monkeypatch.setattr(backbone, "shared_backbone", lambda: lambda image: both_inside.wait())
    with ThreadPoolExecutor(2) as pool:
        arrivals = pool.map(lambda image: backbone.EncodedImage(image).features, "ab")
    assert sorted(arrivals) == [0, 1]


@ON_X86
@pytest.mark.parametrize("patches", [(13, 9), (16, 4), (1, 5)])
def test_a_head_in_integers_agrees_with_its_onnx_file(patches):
    size = tuple(14 * count for count in patches)
    image = backbone.EncodedImage(
        cv2.resize(SUGAR.mesh.texture, size, interpolation=cv2.INTER_AREA)
    )
    head = open_head(SUGAR, SUGAR.head_file)
    (mask, to_centre), exact = head.survey(image), head(image.features)
    assert np.abs(mask - exact.mask).max() < 0.15
    assert np.abs(to_centre - exact.to_centre).mean() < 0.1 * np.abs(exact.to_centre).mean()


def test_three_points_give_their_true_pose_among_the_few_that_fit():
    rng, hits = np.random.default_rng(0), 0
    for _ in range(200):
        truth = Pose(random_rotation(rng), rng.uniform((-0.2, -0.2, 0.3), (0.2, 0.2, 2)))
        points = rng.uniform(-0.1, 0.1, (3, 3))
        placed = truth.apply(points)
        poses = three_point_poses(points, placed[:, :2] / placed[:, 2:], np.array([[0, 1, 2]]))
        for pose in poses:
            seen = points @ pose[:, :3].T + pose[:, 3]
            assert np.allclose(seen / seen[:, 2:], placed / placed[:, 2:], atol=1e-3)
        hits += any(np.abs(pose - truth.rows).max() < 0.01 for pose in poses)
    assert hits > 185
    same = np.zeros((3, 3))
    assert not len(three_point_poses(same, np.zeros((3, 2)), np.array([[0, 1, 2]])))


@pytest.mark.parametrize("reach", [2, 10])
def test_patches_are_matched_as_opencv_matches_them(reach):
    rng = np.random.default_rng(reach)
    drawn = cv2.GaussianBlur(rng.uniform(0, 255, (45, 45, 3)).astype("f4"), (0, 0), 0.8)
    picture = np.roll(drawn, (1 - reach, reach), axis=(0, 1)) * 0.7 + 30
    corners = rng.integers(reach + 1, 45 - 8 - reach - 1, (20, 2))
    rows = matching.match_patches(
        drawn, picture, *matching.planes_and_spread(picture), corners, reach
    )
    assert np.abs(rows[:, matching.SHIFT] - (reach, 1 - reach)).max() < 0.1
    for (x, y), row in zip(corners, rows, strict=True):
        pair = (each[y : y + 8, x : x + 8] for each in (drawn, picture))
        assert abs(cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED) - row[matching.AGREEMENT]) < 0.01
