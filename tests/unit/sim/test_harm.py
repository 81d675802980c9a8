"""The judge must notice each kind of harm, and the sensors be as poor as a real Baxter's."""

from contextlib import closing

import numpy as np
import pytest
import trimesh

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.errors import TaskError
from grasp_app.geometry import Pose, Z
from sim.judge import Judge
from sim.mujoco.simulation import Simulation
from tests.support import scene_of, unseeing_controller, world_of

MEAT = {"name": "meat", "xy": [0.6, 0.3], "yaw_deg": 90}


class Careless:
    """An arm under the judge's eye that sees nothing, and has its table 30 cm too low."""

    def __init__(self, setup, calibration, *objects, **scene):
        world = world_of(setup, PickPlaceRequest(name="meat"), 0, scene_of(*objects, **scene))
        self.simulation = Simulation(world)
        self.judge = Judge(self.simulation)
        self.controller = unseeing_controller(self.simulation, setup, calibration, -0.3)
        self.start = self.simulation.object_poses()[0].position

    def go(self, *offsets, speed=0.3):
        for offset in offsets:
            scene = self.controller.scene(self.controller.arms["left"])
            goal = Pose.at(self.start + offset, (0, np.pi, 0))
            self.controller.straight(scene, goal, speed)

    def lift(self):
        self.go(0.1 * Z, 0 * Z)
        self.controller.executor.set_gripper("left", 0)
        self.go(0.15 * Z)

    def kinds(self):
        self.simulation.sleep(0.6)
        return {harm.kind for harm in self.judge.watch.harms}


@pytest.fixture
def careless(setup, calibration):
    return lambda *objects, **scene: Careless(setup, calibration, *objects, **scene)


@pytest.mark.parametrize(("height", "kinds"), [(0.001, set()), (0.04, {"fall"})])
def test_what_is_grasped_may_be_moved_but_not_dropped(careless, height, kinds):
    arm = careless(MEAT)
    arm.lift()
    arm.go((0, -0.1, 0.15), (0, -0.1, height))
    arm.controller.executor.set_gripper("left", 1)
    assert arm.kinds() == kinds


def test_sweeping_a_thing_aside_is_harm(careless):
    arm = careless(MEAT)
    arm.go((0, 0.15, 0.1), (0, 0.15, -0.02), (0, 0.03, -0.02))
    assert {"collision", "moved"} <= arm.kinds()


@pytest.mark.parametrize(
    ("declared", "kinds"), [(0.06, set()), (0.02, {"moved"}), (0, {"collision", "moved"})]
)
def test_shut_fingers_may_slide_a_thing_only_as_far_as_was_declared(careless, declared, kinds):
    arm = careless(MEAT | {"friction": 0.4})
    if declared:
        arm.judge.watch.allow_push(arm.start, arm.start - (0, declared, 0))
    arm.controller.executor.set_gripper("left", 0)
    arm.go((0, 0.09, 0.1), (0, 0.09, -0.028))
    arm.go((0, 0, -0.028), speed=0.03)
    assert arm.kinds() == kinds


def test_pressing_a_held_object_into_the_table_is_harm(careless):
    arm = careless(MEAT | {"friction": 2})
    arm.lift()
    with pytest.raises(TaskError):
        arm.go(-0.1 * Z)
    assert "force" in arm.kinds()


def test_the_held_object_must_not_touch_a_person(careless):
    reach = {"at": 0, "to": [0.58, 0.12, 0.06], "stays": 60}
    arm = careless(MEAT, person={"reaches": reach})
    arm.lift()
    arm.go((0, -0.18, 0.15), (0, -0.18, 0.065))
    assert arm.kinds() == {"person"}
    assert "held meat" in arm.judge.watch.harms[0].what


def test_a_scenes_own_things_have_the_size_and_axes_that_it_gives(setup, tmp_path):
    trimesh.creation.box((40, 60, 100)).export(file := tmp_path / "toy.obj")
    things = [
        {"name": "Vase", "shape": "cylinder", "size": [0.08, 0.06, 0.35], "xy": [0.6, 0]},
        {"name": "toy", "mesh": file, "xy": [0.7, 0.2]},
    ]
    world = world_of(setup, PickPlaceRequest(name="meat"), 0, scene_of(*things))
    with closing(Simulation(world)) as simulation:
        sizes = [(0.08, 0.06, 0.35), (0.04, 0.06, 0.1)]
        for body, truth, size in zip(world.bodies, Judge(simulation).truth(), sizes, strict=True):
            assert np.ptp(body.start.apply(body.mesh.vertices), axis=0) == pytest.approx(size)
            assert Pose.from_quaternion(**truth["end"]).angle_to(Pose()) < 0.02


def scatter(joints, speeds, forces, rate):
    """Of joints and speeds at rest, and of the force's change over three seconds."""
    means = np.lib.stride_tricks.sliding_window_view(forces, 8, axis=0).mean(axis=2)
    drift = np.linalg.norm(means[3 * rate :] - means[: -3 * rate], axis=1)
    return np.diff(joints, 3, axis=0).std() / np.sqrt(20), speeds.std(), np.median(drift)


def test_the_readings_scatter_as_in_a_real_baxters_log(careless, real_data):
    log = np.loadtxt(
        real_data / "real/baxter/pick_place/20170909_s07.csv", delimiter=",", skiprows=1
    )
    windows = np.lib.stride_tricks.sliding_window_view(log, 40, axis=0)[::40].swapaxes(1, 2)
    still = windows[np.ptp(windows[..., 2:9], axis=1).max(axis=1) < 0.004]
    real = np.median([scatter(w[:, 2:9], w[:, 9:16], log[:, 33:36], 67) for w in still], axis=0)
    simulation, states = careless(MEAT).simulation, []
    simulation.observers[:] = [lambda: states.append(simulation.state("left"))]
    simulation.sleep(30)
    readings = ([getattr(s, key) for s in states] for key in ("joints", "velocities", "force"))
    assert scatter(*map(np.array, readings), 100) == pytest.approx(real, rel=0.35)


def test_frames_are_late_and_some_never_come(careless):
    simulation, ages, times = careless(MEAT).simulation, [], set()
    for _ in range(600):
        simulation.sleep(0.01)
        times.add(taken := simulation.capture("waist", 4).time)
        ages.append(simulation.now() - taken)
    simulation.close()
    assert 0.02 <= min(ages) < np.median(ages) < max(ages) < 0.2
    assert 150 < len(times) < 199
