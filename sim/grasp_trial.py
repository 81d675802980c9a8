"""Tries grasps in physics: the hand closes a little off centre, takes the weight, and shakes."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from grasp_app.geometry import Pose, Y
from grasp_app.objects.catalogue import KnownObject
from grasp_app.robot.gripper import Grasp, Gripper
from grasp_app.robot.interfaces import TICK
from grasp_app.settings.layers import Settings
from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation
from sim.rig import Rig
from sim.scene import Body

_OFF_CENTRE = 0.002  # m along the closing direction: a usual error of the wrist camera.
_SHAKE = (0.04, 0.03), (0.08, 0.1)  # rad, at the first two joints and at the last two.
_SHAKE_RATE = 2 * np.pi * 1.25  # rad/s, which shakes about as hard as a planned move may.
_MAX_SLIP, _MAX_SWING = 0.008, np.radians(15)  # m and rad that the wrist camera can correct for.


def holds(
    known: KnownObject, grasps: Sequence[Grasp], gripper: Gripper, settings: Settings
) -> list[bool]:
    """Says for each grasp whether the first arm holds the object, with its fingers set as the
    gripper's are, at the lowest friction that the simulator draws."""
    arm = next(iter(settings.robot.arms))
    if gripper.spec.slot_pitch:
        fingers = {"fingers": {arm: gripper.slots}, "finger_gaps": {}}
        settings = settings.model_copy(update={"robot": settings.robot.model_copy(update=fingers)})
    body = Body(
        known.name,
        known.mesh,
        known.spec.mass,
        settings.simulation.seed.friction[0],
        Pose.at((1, 0, 0.3)),
    )
    with closing(Simulation(World(settings, Rig.draw(0, settings), 0, [body]))) as simulation:
        return [_holds(simulation, grasp, arm) for grasp in grasps]


def _holds(simulation: Simulation, grasp: Grasp, arm: str) -> bool:
    ready = simulation.arms[arm].model.ready
    shake = np.concatenate([_SHAKE[0], np.zeros(len(ready) - 4), _SHAKE[1]])
    gravity, data = simulation.model.opt.gravity, simulation.data

    def put(pose: Pose) -> None:
        data.qpos[-7:], data.qvel[-6:] = [*pose.position, *pose.quaternion_wxyz], 0

    def in_hand() -> Pose:
        return simulation.tool_pose(arm).inverse() @ simulation.object_poses()[0]

    gravity[2] = 0  # Until the fingers have it, as a table would bear it.
    put(Pose.at((1, 0, 0.3)))
    simulation.command(arm, ready)
    simulation.set_gripper(arm, 1)
    simulation.sleep(0.8)
    wanted = grasp.object_from_tool.inverse()
    put(simulation.tool_pose(arm) @ wanted.shifted(Y * _OFF_CENTRE))
    simulation.set_gripper(arm, 0)
    simulation.sleep(0.9)
    gravity[2] = -9.81
    for time in np.arange(0, 1.6, TICK):
        simulation.command(arm, ready + shake * (1 - np.cos(_SHAKE_RATE * time)) / 2)
        simulation.sleep(TICK)
    return in_hand().distance_to(wanted) < _MAX_SLIP and in_hand().angle_to(wanted) < _MAX_SWING
