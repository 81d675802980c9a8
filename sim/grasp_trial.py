"""Tries grasps in physics: the hand closes a little off centre, takes the weight, and shakes."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from grasp_app.geometry import Pose, Y
from grasp_app.grasping.templates import Grasp
from grasp_app.objects.catalogue import KnownObject
from grasp_app.robot.interfaces import TICK
from grasp_app.settings import Settings
from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation
from sim.rig import Rig
from sim.scene import Body

_OFF_CENTRE = 0.002
_SHAKE, _SHAKE_RATE = np.array([0.04, 0.03, 0, 0, 0, 0.08, 0.1]), 2 * np.pi * 1.25
_MAX_SLIP, _MAX_SWING = 0.008, np.radians(15)


def holds(
    known: KnownObject, grasps: Sequence[Grasp], slots: tuple[int, int], settings: Settings
) -> list[bool]:
    """At the lowest friction that the simulator draws."""
    settings = settings.overlaid({"robot": {"fingers": {"left": slots}}})
    settings = settings.model_copy(
        update={"robot": settings.robot.model_copy(update={"finger_gaps": {}})}
    )
    body = Body(
        known.name,
        known.mesh,
        known.spec.mass,
        settings.simulation.seed.friction[0],
        Pose.at((1, 0, 0.3)),
    )
    with closing(Simulation(World(settings, Rig.draw(0, settings), 0, [body]))) as simulation:
        return [_holds(simulation, grasp, np.array(settings.robot.ready.left)) for grasp in grasps]


def _holds(simulation: Simulation, grasp: Grasp, ready: np.ndarray) -> bool:
    gravity, data = simulation.model.opt.gravity, simulation.data

    def put(pose: Pose) -> None:
        data.qpos[-7:], data.qvel[-6:] = [*pose.position, *pose.quaternion_wxyz], 0

    def in_hand() -> Pose:
        return simulation.tool_pose("left").inverse() @ simulation.object_poses()[0]

    gravity[2] = 0  # Until the fingers have it, as a table would bear it.
    put(Pose.at((1, 0, 0.3)))
    simulation.command("left", ready)
    simulation.set_gripper("left", 1)
    simulation.sleep(0.8)
    wanted = grasp.object_from_tool.inverse()
    put(simulation.tool_pose("left") @ wanted.shifted(Y * _OFF_CENTRE))
    simulation.set_gripper("left", 0)
    simulation.sleep(0.9)
    gravity[2] = -9.81
    for time in np.arange(0, 1.6, TICK):
        simulation.command("left", ready + _SHAKE * (1 - np.cos(_SHAKE_RATE * time)) / 2)
        simulation.sleep(TICK)
    return in_hand().distance_to(wanted) < _MAX_SLIP and in_hand().angle_to(wanted) < _MAX_SWING
