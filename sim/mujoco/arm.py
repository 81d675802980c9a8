"""The motors and sensors of one simulated arm."""

from typing import Any

import numpy as np

from grasp_app.geometry import Array
from grasp_app.robot.interfaces import TICK, ArmState
from grasp_app.robot.model import ArmModel
from sim.mujoco.model import World
from sim.mujoco.robot import FINGER_STIFFNESS, Kind

_SQUEEZE = 1.2  # A blocked finger's target runs ahead by this many times what its full force needs.
_ENCODER_STEP = 2 * np.pi / 2**14  # rad: a real Baxter's resolution, which is coarse for an arm.
_DRIFT_TIME = 3.0  # s over which a real Baxter's force estimate forgets its error.
_MAX_JOLT = 5.0  # N: the largest error that starting or stopping causes in the real logs.
_LEAST_NOISE = 1e-6  # A reading that never changed would be taken for a frozen one.


class SimulatedArm:
    def __init__(self, model: Any, data: Any, arm: ArmModel, kind: Kind, world: World) -> None:
        self._data, self.model, self.kind, name = data, arm, kind, arm.name
        index = list(world.settings.robot.arms).index(name)
        self._rng = rng = np.random.default_rng([6, world.seed, index])
        self._errors, self._offsets = world.settings.simulation.seed, world.rig.joint_offsets[name]
        self._lag = rng.uniform(*self._errors.joint_lag)
        self._force_bias = rng.normal(0, self._errors.force_bias, 3)
        self._force_drift = rng.normal(0, self._errors.force_drift, 3)
        # Arms come first in the model, so that a joint's position, speed and motor share an index.
        first = model.actuator(f"{name}_joint0").id
        last = first + arm.tool_frame
        self._joints, self._fingers = slice(first, last), slice(last, last + 2)
        self.bodies = [model.body(f"{name}_{part}").id for part in ("hand", "finger0", "finger1")]
        self._travel = (arm.gripper.open_gap - arm.gripper.closed_gap) / 2
        self.setpoint = arm.ready
        self.opening, self._force = 1.0, arm.gripper.spec.force
        self._force_ranges = model.actuator_forcerange[self._fingers]
        self._places: list[Array] = []
        data.qpos[self._joints] = data.ctrl[self._joints] = self.setpoint + self._offsets
        data.qpos[self._fingers] = data.ctrl[self._fingers] = self._travel

    @property
    def true_force(self) -> Array:
        """The force of all that touches the hand."""
        return np.asarray(self._data.cfrc_ext[self.bodies, 3:].sum(axis=0))

    @property
    def true_opening(self) -> float:
        return min(max(float(self._data.qpos[self._fingers.start]) / self._travel, 0.0), 1.0)

    def grip(self, opening: float, squeeze: float) -> None:
        self.opening, self._force = opening, squeeze * self.model.gripper.spec.force
        self._force_ranges[:] = -self._force, self._force

    def drive(self) -> None:
        control, share = self._data.ctrl, 1 - np.exp(-TICK / self._lag)
        control[self._joints] += share * (self.setpoint + self._offsets - control[self._joints])
        target, position = control[self._fingers.start], self._data.qpos[self._fingers.start]
        most, lead = self.model.gripper.spec.speed * TICK, _SQUEEZE * self._force / FINGER_STIFFNESS
        step = min(max(self.opening * self._travel - target, -most), most)
        control[self._fingers] = min(max(target + step, position - lead), position + lead)

    def sense(self) -> ArmState:
        data, finger, errors = self._data, self._fingers.start, self._errors
        opening = self.true_opening
        squeeze, count = data.actuator_force[finger], self.model.tool_frame
        stalled = (
            abs(squeeze) > 0.9 * self.model.gripper.spec.force and abs(data.qvel[finger]) < 0.003
        )
        joints = data.qpos[self._joints] - self._offsets + self._noise(errors.joint_noise, count)
        return ArmState(
            time=data.time,
            joints=np.round(joints / _ENCODER_STEP) * _ENCODER_STEP,
            velocities=data.qvel[self._joints] + self._noise(errors.speed_noise, count),
            force=self.true_force + self._force_error(),
            opening=opening,
            gripping=bool(stalled and squeeze < 0),
            gripper_moving=not stalled and abs(opening - self.opening) > 0.02,
        )

    def _force_error(self) -> Array:
        """Gives a bias, a slow drift, noise, and the inertia that the estimate leaves out."""
        errors, kept = self._errors, np.exp(-TICK / _DRIFT_TIME)
        step = self._noise(errors.force_drift * np.sqrt(1 - kept**2), 3)
        self._force_drift = kept * self._force_drift + step
        place = self._data.xpos[self.bodies[0]].copy()
        self._places = before, last, now = [*(self._places or [place] * 3)[1:], place]
        inertia = -errors.force_inertia * (before - 2 * last + now) / TICK**2
        jolt = inertia / max(1.0, float(np.linalg.norm(inertia)) / _MAX_JOLT)
        noise = self._noise(errors.force_noise, 3)
        return np.asarray(self._force_bias + self._force_drift + jolt + noise)

    def _noise(self, size: float, count: int) -> Array:
        return self._rng.normal(0, max(size, _LEAST_NOISE), count)
