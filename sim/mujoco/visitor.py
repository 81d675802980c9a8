"""Plays someone who reaches over the table during a task, unasked."""

from typing import Any

import mujoco
import numpy as np

from grasp_app.geometry import Array, Pose, X, Z
from sim.mujoco.robot import ROBOT, Kind
from sim.person import Reach, ease

_OUT = np.array([1.0, 0.0, 0.25])
"""The hand comes from this far beyond its goal, before the reach's own turn about z."""
_TRAVEL_TIME = 1.8  # s, which makes about 1 m/s at the fastest.
_SHY = 0.04  # m: nobody walks their own hand into the robot. They do not dodge it, though.
_OFFSTAGE = np.array([0.0, 0.0, -20.0])


class Visitor:
    def __init__(self, model: Any, data: Any, reach: Reach, base_from_table: Pose) -> None:
        self._model, self._data, self._reach = model, data, reach
        body, turn = model.body("visitor"), Pose.at((0, 0, 0), Z * np.radians(reach.from_deg))
        self._mocap, self._target = body.mocapid[0], base_from_table.apply(reach.to)
        self._out, self._way_in, self._time = turn.apply(_OUT), 0.0, 0.0
        self._floor = base_from_table.position[2]
        self._limbs = np.flatnonzero(model.geom_bodyid == body.id)
        self._arms = np.flatnonzero(model.geom_contype & (ROBOT))
        data.mocap_quat[self._mocap] = turn.quaternion_wxyz
        data.mocap_pos[self._mocap] = _OFFSTAGE

    def act(self) -> None:
        now, reach = self._data.time, self._reach
        step, self._time = (now - self._time) / _TRAVEL_TIME, now
        if not reach.at < now < reach.at + _TRAVEL_TIME + reach.stays:
            self._way_in = max(self._way_in - abs(step), 0.0)
        elif self._way_in == 0 or self._gap() > _SHY:
            self._way_in = min(self._way_in + step, 1.0)
        sway = 0.003 * X * np.sin(2.5 * now)
        place: Array = self._target + sway + self._out * (1 - ease(self._way_in))
        self._data.mocap_pos[self._mocap] = place if self._way_in else _OFFSTAGE

    def _gap(self) -> float:
        """Gives the distance to the nearest arm, or to anything that an arm has lifted."""
        model, data = self._model, self._data
        objects = np.flatnonzero(model.geom_contype == Kind.OBJECT)
        lifted = objects[data.geom_xpos[objects, 2] - model.geom_rbound[objects] > self._floor]
        return nearest_gap(model, data, self._limbs, np.append(self._arms, lifted), 2 * _SHY)


def nearest_gap(model: Any, data: Any, some: Array, others: Array, enough: float) -> float:
    """Gives the least distance between two sets of geoms, or `enough` if that is less."""
    apart = np.linalg.norm(data.geom_xpos[some, None] - data.geom_xpos[others], axis=2)
    near = np.argwhere(apart - model.geom_rbound[some, None] - model.geom_rbound[others] < enough)
    gaps = (mujoco.mj_geomDistance(model, data, some[a], others[b], enough, None) for a, b in near)
    return float(min(gaps, default=enough))
