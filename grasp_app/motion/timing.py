"""Times a path. A trajectory is rows of joint setpoints, one each TICK, from rest to rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import ruckig
from scipy.interpolate import CubicSpline

from grasp_app.geometry import Array
from grasp_app.motion.planning_scene import PlanningScene, densified
from grasp_app.robot.interfaces import TICK
from grasp_app.robot.kinematics import Kinematics
from grasp_app.settings.motion import MotionSettings

_RAMP = 0.12  # s in which the acceleration builds up, so that the arm does not ring.
_OVERLAPS = (70, 50, 35, 24, 14)  # Ticks by which two legs may overlap, the longest first.
_CORNER_ROOM = 0.001  # m beyond the margin, so that the gate's own points are free too.
_HEADROOM = 0.97  # Share of each limit that is aimed for, since sampling adds a little.


@dataclass(frozen=True, eq=False)
class Limits:
    joint_speeds: Array
    joint_acceleration: float
    tool_speed: float

    @classmethod
    def of(
        cls, kinematics: Kinematics, settings: MotionSettings, tool_speed: float = np.inf
    ) -> "Limits":
        speeds = kinematics.speeds * settings.joint_speed_ratio
        return cls(speeds, settings.joint_acceleration, min(tool_speed, settings.tool_speed))

    def used(self, kinematics: Kinematics, trajectory: Array) -> dict[str, float]:
        """Gives the greatest share of each limit that a trajectory takes."""
        tool = np.linalg.norm(np.diff(kinematics.tips(trajectory)[:, :, 3], axis=0), axis=1)
        bends = np.abs(np.diff(trajectory, 2, axis=0)).max(initial=0)
        return {
            "joint speed": (np.abs(np.diff(trajectory, axis=0)) / TICK / self.joint_speeds).max(
                initial=0
            ),
            "joint acceleration": bends / TICK**2 / self.joint_acceleration,
            "tool speed": tool.max(initial=0) / TICK / self.tool_speed,
        }


def time_corners(scene: PlanningScene, path: Array, limits: Limits) -> Array:
    """Times a path of straight legs, and rounds its corners where there is room."""
    legs = [time_curve(scene.arm.kinematics, np.array(leg), limits) for leg in pairwise(path)]
    return blended(scene, legs, limits)


def blended(scene: PlanningScene, legs: Sequence[Array], limits: Limits) -> Array:
    """Joins trajectories. Each starts before the last has ended, as early as the limits allow and
    the rounded corner is free, and otherwise from rest."""
    whole = legs[0]
    for before, leg in pairwise(legs):
        longest = min(len(before), len(leg)) // 2
        for ticks in (ticks for ticks in _OVERLAPS if ticks <= longest):
            corner = np.vstack([whole[-ticks - 2 :], whole[[-1, -1]]])
            corner[2:] += leg[: ticks + 2] - leg[0]
            is_gentle = max(limits.used(scene.arm.kinematics, corner).values()) <= 1
            if is_gentle and scene.is_free(densified(corner), _CORNER_ROOM):
                whole = np.vstack([whole[: -ticks - 2], corner, leg[ticks + 2 :]])
                break
        else:
            whole = np.vstack([whole, leg])
    return whole


def time_curve(kinematics: Kinematics, path: Array, limits: Limits) -> Array:
    """Times a path whose rows are evenly spaced along a smooth curve."""
    if np.ptp(path, axis=0).max() < 1e-6:
        return path[[0, -1]]
    curve = CubicSpline(np.linspace(0, 1, len(path)), path)
    places = np.linspace(0, 1, len(densified(path, 0.02)) + 2)
    slope = np.abs(curve(places, 1)).max(axis=0) + 1e-9
    tool = np.linalg.norm(np.diff(kinematics.tips(curve(places))[:, :, 3], axis=0), axis=1).max()
    speed = min((limits.joint_speeds / slope).min(), limits.tool_speed * places[1] / (tool + 1e-9))
    speed, acceleration = _HEADROOM * speed, _HEADROOM * limits.joint_acceleration / slope.max()
    while True:  # Curvature adds to the acceleration, so measure it and slow down to suit.
        trajectory: Array = curve(_progress(speed, acceleration))
        excess = max(limits.used(kinematics, trajectory).values())
        if excess <= 1:
            return trajectory
        speed, acceleration = speed * _HEADROOM / np.sqrt(excess), acceleration * _HEADROOM / excess


def _progress(speed: float, acceleration: float) -> Array:
    """Gives a jerk-limited progress from 0 to 1, at each tick."""
    request, profile = ruckig.InputParameter(1), ruckig.Trajectory(1)
    request.current_position, request.target_position = [0.0], [1.0]
    request.max_velocity, request.max_acceleration = [speed], [acceleration]
    request.max_jerk = [acceleration / _RAMP]
    ruckig.Ruckig(1).calculate(request, profile)
    times = np.minimum(np.arange(0, profile.duration + TICK, TICK), profile.duration)
    return np.array([profile.at_time(time)[0][0] for time in times])
