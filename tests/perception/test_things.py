from dataclasses import replace

import cv2
import numpy as np
import pytest

from grasp_app.boxes import Box
from grasp_app.cameras.images import read_image, write_image
from grasp_app.errors import InputError
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object, upright
from grasp_app.objects.raster import draw
from grasp_app.perception.backbone import EncodedImage
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.free_space import SilhouetteFinder
from grasp_app.perception.segmenter import TableAppearance, thing_chances
from grasp_app.perception.things import ThingFinder
from grasp_app.perception.views import Picture
from grasp_app.world.occupancy import Occupancy
from grasp_app.world.voxels import VOXEL
from tests.perception.real_pictures import Desk, filled, relit
from tests.perception.tabletop import EYE, LENS, TABLE, WOOD, block, pixel_of, table_with

RED, BLUE, BLACK = (200, 40, 40), (40, 70, 190), (6, 6, 6)


def owners(things, boxes):
    """For each box, the indices of the things whose outlines hold its middle."""
    masks = [filled([thing.outline], LENS.size[::-1]) for thing in things]
    places = [pixel_of(box.pose.position) for box in boxes]
    return [[index for index, mask in enumerate(masks) if mask[place]] for place in places]


@pytest.mark.parametrize("given", ["empty table", "depth", "neither"])
def test_things_that_touch_get_an_outline_each(given):
    boxes = [block(0, -0.035), block(0.02, 0.035, (0.07, 0.07, 0.14)), block(0.1, 0.25)]
    frame = table_with(zip(boxes, (RED, BLUE, RED), strict=True), depth=given == "depth")
    things = ThingFinder(table_with([]) if given == "empty table" else None).find(frame)
    assert sorted(owners(things, boxes)) == [[0], [1], [2]] and len(things) == 3


def test_an_empty_table_has_no_things_in_spite_of_the_sensors_noise():
    assert ThingFinder().find(table_with([], depth=True)) == []


@pytest.mark.parametrize("reading", [0, np.nan, np.inf])
def test_a_depth_map_that_is_all_hole_leaves_the_colours_to_judge(reading):
    frame = table_with([(box := block(0, 0), RED)])
    things = ThingFinder().find(replace(frame, depth=np.full(frame.image.shape[:2], reading)))
    assert owners(things, [box]) == [[0]]


def test_what_only_depth_shows_is_a_thing_whether_raised_or_a_hole():
    box, glass = block(0, -0.15), block(0, 0.15)
    depth = table_with([(box, WOOD)], depth=True).depth
    row, column = pixel_of(glass.pose.position)
    depth[row - 20 : row + 20, column - 15 : column + 15] = 0
    frame = replace(table_with([]), depth=depth)
    assert sorted(owners(ThingFinder().find(frame), [box, glass])) == [[0], [1]]
    sight = SilhouetteFinder(table_with([]), EYE, TABLE).find("waist", frame, EYE, [], [], [])
    assert sight.raised[pixel_of(box.pose.position)] and not sight.raised[row, column]
    assert sight.thing[row, column] and not sight.bare[row, column]


def test_a_laid_table_is_mapped_from_one_noisy_depth_frame_and_a_rough_calibration():
    boxes = [block(0, -0.2), block(0.1, 0), block(-0.1, 0.2)]
    picture = Picture(table_with(zip(boxes, (RED, WOOD, BLACK), strict=True), depth=True))
    believed = EYE.nudged(np.array([0.002, 0, 0.004, 0, 0.005, 0]))
    finder = SilhouetteFinder(None, believed, TABLE)
    sight = finder.find("waist", picture, believed, [], [], [])
    occupancy = Occupancy(Box("space", Pose.at((0, 0, 0.15)), np.array([0.6, 0.7, 0.3])))
    occupancy.update([sight], [], [])

    def distance(point):
        return min(box.gap_to(Box("", Pose.at(point), np.zeros(3))) for box in occupancy.boxes())

    assert max(distance(corner) for box in boxes for corner in box.corners) < 1.5 * VOXEL
    assert distance((-0.15, -0.05, 0.05)) > 0.04
    assert distance((-0.06, -0.22, 0.17)) > 0.02  # Over the red one, in spite of its ragged edges.


def test_depth_tells_a_thing_from_the_bin_behind_it_and_from_the_robot():
    wall, box, hand = block(0.1, 0, (0.01, 0.3, 0.25)), block(0, 0), block(0, 0.3)
    frame = table_with([(wall, BLUE), (box, RED), (hand, RED)], depth=True)
    finder = SilhouetteFinder(table_with([]), EYE, TABLE)
    sight = finder.find("waist", frame, EYE, [], [wall], [hand.grown(0.02)])
    shown = [sight.thing[pixel_of(point)] for point in ((0, 0, 0.09), (0.1, 0, 0.2), (0, 0.3, 0))]
    assert shown == [True, False, False]


def test_a_table_that_is_out_of_view_is_refused():
    with pytest.raises(InputError, match="sees no bare table"):
        SilhouetteFinder(table_with([]), EYE, TABLE.moved(Pose.at((-5, 0, 0))))


@pytest.mark.parametrize(
    "case", ["as photographed", "relit", pytest.param("depth", marks=pytest.mark.slow)]
)
def test_things_are_told_from_a_real_desk_and_from_each_other(real_data, case):
    desk, rng, outlines = Desk(real_data), np.random.default_rng(0), {}
    finder = ThingFinder(None if case == "depth" else desk.empty)
    for name in desk.with_depth if case == "depth" else desk.names[::3]:
        frame = desk.frame(name, depth=case == "depth")
        frame = replace(frame, image=relit(frame.image, rng)) if case == "relit" else frame
        outlines[name] = [thing.outline for thing in finder.find(frame)]
    score = desk.score(outlines)
    assert np.mean(score.covered) >= 0.97 and score.flagged / score.bare <= 0.02
    assert np.mean(score.alone) > 0.85


def test_detect_lists_things_and_people_and_draws_them(cli, real_data, tmp_path):
    desk = Desk(real_data)
    common = [
        desk.folder / "rgb/table_7_top_raw_1.jpg",
        "--camera",
        desk.folder / "camera_info.yaml",
    ]
    common += ["--object", "soup", "--json"]
    assert "things" not in cli("detect", *common).json
    for more in (
        ("--depth", desk.folder / "depth"),
        ("--empty-table", desk.folder / "empty_table.jpg"),
    ):
        line = cli("detect", *common, "--things", *more, "--out", tmp_path / more[0]).json
        score = desk.score({"table_7_top_raw_1": [thing["outline"] for thing in line["things"]]})
        assert all(score.covered) and line["people"] == []
        assert any("position" in thing for thing in line["things"]) == (more[0] == "--depth")
        assert (tmp_path / more[0] / "table_7_top_raw_1-overlay.png").is_file()


def test_detect_refuses_an_empty_table_that_it_cannot_use(cli, real_data, tmp_path):
    folder = real_data / "real/desk"
    command = "detect", folder / "rgb", "--camera", folder / "camera_info.yaml", "--empty-table"
    write_image(small := tmp_path / "small.png", np.zeros((48, 64, 3), np.uint8))
    for more, said in (
        ([small], "needs --things"),
        ([small, "--things"], "small.png: The picture is 64x48"),
        ([tmp_path / "absent.png", "--things"], "absent.png"),
    ):
        ending = cli(*command, *more)
        assert ending.status == 2 and said in " ".join(ending.err.split())


def test_a_known_object_is_not_listed_as_a_thing():
    known, box = find_object("sugar"), block(0, 0.25)
    frame = table_with([(box, BLUE)])
    pose = EYE.inverse() @ upright(np.array([0, -0.1, known.size[1] / 2]), 1.0)
    drawing = draw(known.mesh, pose, LENS)
    frame.image[drawing.mask] = drawing.colours()[drawing.mask]
    finder = ThingFinder(table_with([]))
    assert len(finder.find(frame)) == 2
    things = finder.find(frame, [Estimate(known, pose, np.eye(6), 1)])
    assert owners(things, [box]) == [[0]] and len(things) == 1


@pytest.mark.parametrize("relight", [False, True])
def test_the_segmenter_tells_things_from_a_real_desk(real_data, relight):
    folder, size = real_data / "real/desk", (448, 336)
    desk = np.zeros((480, 640), np.uint8)
    desk[40:440, 70:570] = 1
    empty = cv2.resize(read_image(folder / "empty_table.jpg"), size, interpolation=cv2.INTER_AREA)
    table = TableAppearance.of(EncodedImage(empty), cv2.resize(desk, size) > 0)
    counts = np.zeros((2, 2))
    for file in sorted(folder.glob("rgb/kitchen*"))[::2]:
        image = read_image(file).astype(float)
        if relight:  # A tint, a gradient and a hard shadow.
            image *= np.linspace(0.6, 1, 640)[:, None] * (1, 0.85, 0.7)
            image[np.tri(480, 640, dtype=bool)] *= 0.55
        small = cv2.resize(image.astype(np.uint8), size, interpolation=cv2.INTER_AREA)
        flagged = cv2.resize(thing_chances(EncodedImage(small), table), (640, 480)) > 0.3
        labels = cv2.imread(str(folder / "class_mask" / f"{file.stem}.png")).any(axis=2)
        bare = (desk > 0) & (cv2.dilate(labels.view("u1"), np.ones((31, 31), "u1")) == 0)
        counts += [(flagged[mask].sum(), mask.sum()) for mask in (labels & (desk > 0), bare)]
    covered, false = counts[:, 0] / counts[:, 1]
    assert covered > 0.9 and false < 0.05
