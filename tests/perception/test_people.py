from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run
from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import read_image
from grasp_app.geometry import Pose
from grasp_app.perception.people import find_people
from grasp_app.perception.things import ThingFinder
from sim.mujoco.simulation import Simulation
from sim.person import Reach
from tests.perception.real_pictures import filled, frames_of, recoloured


@pytest.fixture(scope="module")
def hands(real_data):
    sources = [real_data / "real/hand_over_table", *sorted(real_data.glob("real/in_hand/*"))]
    return [frame for source in sources for frame in frames_of(source, every=30)]


@pytest.mark.parametrize("colour", [None, (70, 45, 35), (50, 110, 210)])
def test_real_hands_are_found_in_any_colour(hands, colour):
    frames = [replace(f, image=recoloured(f.image, colour)) if colour else f for f in hands]
    assert np.mean([bool(find_people(frame)) for frame in frames]) >= 0.95


def test_an_arms_outline_fits_it_and_it_is_no_thing(hands):
    frame = hands[0]
    is_arm = frame.image.min(axis=2) > 215  # It is overexposed, over a dark cloth.
    is_arm[:100] = is_arm[:, :320] = False
    people = find_people(frame)
    found = filled([person.outline for person in people])
    assert (found & is_arm).sum() / (found | is_arm).sum() > 0.6
    things = filled([thing.outline for thing in ThingFinder().find(frame, people=people)])
    assert things.any() and things[is_arm].mean() < 0.1


def test_what_the_robots_boxes_cover_is_no_person(hands):
    over_the_right = Box("arm", Pose.at((0.3, 0, 1)), np.array([0.6, 1, 0.01]))
    assert find_people(hands[0], [over_the_right]) == []


def shows_a_person(file):
    image = read_image(file)
    return bool(find_people(Frame(image, Intrinsics.ideal(*image.shape[1::-1], 570))))


def test_real_desks_have_no_people(real_data):
    files = sorted(real_data.glob("real/desk/rgb/[kot]*"))[::3]
    assert len(files) > 5 and not any(map(shows_a_person, files))


def test_a_real_robot_arm_is_seldom_taken_for_a_person_even_unmasked(real_data):
    files = sorted(real_data.glob("real/moving/test/*/rgb/*"))[::10]
    assert len(files) == 25 and sum(map(shows_a_person, files)) <= 3


@pytest.mark.parametrize("seed", [2, 3])
def test_the_simulators_visitor_is_found_where_their_hand_is(setup, seed):
    world = setup.scenario(Run(setup, PickPlaceRequest(name="soup"), seed)).world
    reach = Reach(at=0.1, to=(0.6, 0, 0.22), from_deg=30)
    with closing(Simulation(replace(world, reach=reach))) as simulation:
        assert find_people(simulation.capture("waist")) == []
        simulation.sleep(2.2)
        frame = simulation.capture("waist")
    palm = setup.rig.base_from_table.apply(np.add(reach.to, (0.1, 0.06, 0.025)))
    camera_from_base = setup.rig.cameras["waist"].mount.inverse()
    x, y = frame.intrinsics.project([camera_from_base.apply(palm)])[0].astype(int)
    assert filled([person.outline for person in find_people(frame)], frame.image.shape[:2])[y, x]


@pytest.mark.long
def test_the_outliner_is_trained_from_drawn_scenes(cli, tmp_path):
    ending = cli("train-outliner", "--out", tmp_path, "--scenes", 3, "--steps", 40, "--jobs", 1)
    assert ending.status == 0 and (tmp_path / "outliner.onnx").is_file()
    assert float(ending.out.split()[-1].rstrip(".")) < 0.35
