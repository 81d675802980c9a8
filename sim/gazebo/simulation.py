"""The Gazebo backend. Gazebo moves everything and takes the pictures.

MuJoCo's model only mirrors its state and is never stepped, so that the servos' lag, the sensors'
errors, the person, the judge and the video are the same on both.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.drivers.worker import pixels_of
from grasp_app.errors import InputError, TaskError
from grasp_app.geometry import Array
from grasp_app.objects.catalogue import cuboid, standing_hull
from grasp_app.objects.meshes import Mesh
from grasp_app.robot.interfaces import TICK, CameraName
from sim.gazebo.installation import start_worker
from sim.gazebo.sdf import body_name, write_world
from sim.mujoco.cameras import UNMOVED
from sim.mujoco.model import TIMESTEP, World
from sim.mujoco.robot import Kind
from sim.mujoco.simulation import Simulation

_PATIENCE = 120.0  # s for Gazebo to answer. Its first picture takes longest.
_TOUCH = 0.0005  # m. DART's contacts hardly sink in, so the mirror counts this near as touching.
_BULGE = 0.005  # m by which a carton's or a bottle's side bulges.
_BROAD = 0.038  # m. A flat side that is narrower, as on a can, is left round.
_BOX_LIKE = 0.7  # A thing whose flat sides span this share of it becomes a plain box.
_BACKSTAGE = np.array([-3.0, 0.0, 3.0])


class GazeboSimulation(Simulation):
    def __init__(self, world: World) -> None:
        bodies = [replace(body, mesh=_flat_sided(body.mesh)) for body in world.bodies]
        super().__init__(replace(world, bodies=bodies))

    def _start_physics(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="gazebo-")
        self._gazebo = start_worker(Path(self._folder.name))
        try:
            self._load()
        except BaseException as error:
            self.close()
            if isinstance(error, TaskError):
                raise InputError(f"Gazebo does not start. {error}") from error
            raise

    def _load(self) -> None:
        model, data, cameras = self.model, self.data, list(self.world.rig.cameras)
        for camera in cameras:
            self.optics.fit_to_lens(camera)
        _add_rotors(model)
        folder, count = Path(self._folder.name), model.nu
        self._gazebo.ask(
            "load",
            _PATIENCE,
            file=str(write_world(model, folder, self.optics.size, list(cameras))),
            cameras=cameras,
            joints=[model.joint(index).name for index in range(count)],
            start=data.qpos[:count].tolist(),
            servos=[
                model.actuator_gainprm[:, 0].tolist(),
                (-model.actuator_biasprm[:, 2]).tolist(),
                model.dof_damping[:count].tolist(),
            ],
            fingers=[[model.joint(f"{a}_finger{side}").id for side in (0, 1)] for a in self.arms],
            objects=[body_name(body) for body in self.object_ids],
        )
        model.geom_margin[model.geom_contype == Kind.OBJECT] = _TOUCH
        self._mocaps = np.flatnonzero(model.body_mocapid >= 0).tolist()
        self._told = self._poses()
        self._drawn: dict[CameraName, tuple[Array, Array]] = {}
        # The empty table's picture, while the objects are in the air behind the robot.
        start, things = data.qpos.copy(), data.qpos[count:].reshape(-1, 7)
        self._empty = None
        if self.object_ids:
            self._draw("waist")  # The first takes longest.
            things[:, :3] += _BACKSTAGE
            self._step(1)
            self._empty = self._draw("waist")
            data.qpos[count:] = start[count:]

    def capture(self, name: CameraName, binning: int = 1) -> Frame:
        """Gazebo cannot draw the past, so its frames are never late."""
        places = self.data.geom_xpos
        if name not in self._drawn or np.abs(places - self._drawn[name][0]).max() > UNMOVED:
            self._drawn[name] = places.copy(), self._draw(name)
        frame = self._developed(self._drawn[name][1], name, self.now())
        frame = self._with_depth(frame, self.data, name) if binning == 1 else frame.binned(binning)
        return self._faults.frame(name, frame, self.now())

    def empty_table(self) -> Frame:
        """Its lamps cannot be moved, so the picture differs in exposure and tint alone."""
        ideal = self._draw("waist") if self._empty is None else self._empty
        rng = np.random.default_rng([17, self.world.seed])
        gain = rng.uniform(0.7, 0.95) * rng.uniform(0.95, 1.05, 3)
        return self._developed((ideal * gain).astype(np.uint8), "waist", self.now())

    def close(self) -> None:
        self._gazebo.close()
        self._folder.cleanup()
        super().close()

    def _draw(self, camera: CameraName) -> Array:
        rows = pixels_of(self._gazebo.ask("picture", _PATIENCE, camera=camera))
        return rows.reshape(len(rows), -1, 3)

    def _step(self, steps: int = round(TICK / TIMESTEP)) -> None:
        model, data, count = self.model, self.data, self.model.nu
        state = self._gazebo.ask(
            "step",
            _PATIENCE,
            steps=steps,
            targets=data.ctrl.tolist(),
            efforts=model.actuator_forcerange[:, 1].tolist(),
            poses={name: pose for name, pose in self._poses().items() if pose != self._told[name]},
            wrenches={
                body_name(body): [*wrench.reshape(2, 3).tolist(), model.body_ipos[body].tolist()]
                for body in self.object_ids
                if (wrench := data.xfrc_applied[body]).any()
            },
        )
        things = np.reshape(state["objects"], (-1, 13))
        data.qpos[:] = [*state["positions"], *things[:, :7].ravel()]
        mujoco.mj_kinematics(model, data)
        for thing, body in zip(things, self.object_ids, strict=True):
            thing[10:] = thing[10:] @ data.xmat[body].reshape(3, 3)  # MuJoCo's is in its own frame.
        data.qvel[:] = [*state["speeds"], *things[:, 7:].ravel()]
        # The depth maps are drawn from the mirror, so its cameras must be placed too.
        for derive in (mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_camlight, mujoco.mj_collision):
            derive(model, data)
        data.actuator_force[:count] = state["efforts"]
        data.qacc[:count] = state["accelerations"]
        self._feel()
        self._told = self._poses()

    def _feel(self) -> None:
        """Works out the force on each hand from the joints' torques, as real arms do."""
        model, data = self.model, self.data
        moving, coasting = np.zeros((2, model.nv))
        mujoco.mj_rne(model, data, 1, moving)
        mujoco.mj_rne(model, data, 0, coasting)
        torques = (moving - coasting)[: model.nu] - data.actuator_force
        for arm in self.arms:
            hand, jacobian = data.body(f"{arm}_hand"), np.zeros((6, model.nv))
            mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], hand.id)
            joints = np.flatnonzero(jacobian.any(axis=0))
            hand.cfrc_ext[3:] = np.linalg.lstsq(jacobian[:, joints].T, torques[joints], 0.02)[0][:3]

    def _poses(self) -> dict[str, Any]:
        """Gives the poses of all that people can move: a position, then a quaternion, w first."""
        data = self.data
        things = data.qpos[self.model.nu :].reshape(-1, 7)
        rows = np.vstack([things, np.hstack([data.mocap_pos, data.mocap_quat])]).tolist()
        return dict(zip(map(body_name, self.object_ids + self._mocaps), rows, strict=True))


def _flat_sided(mesh: Mesh) -> Mesh:
    """Flattens a bulge, as a pad would. DART's contacts are rigid and resist no twist, so a carton
    or a bottle would otherwise hang on two points, and swing."""
    hull, half = standing_hull(mesh), mesh.size[2] / 2 - _BULGE / 2
    sides = (hull[side * hull[:, 2] > half - _BULGE / 2] for side in (1, -1))
    spans = np.min([np.ptp(side, axis=0) / mesh.size for side in sides], axis=0)
    if spans[0] * mesh.size[0] < _BROAD:
        return mesh
    if not mesh.pieces and spans[:2].min() > _BOX_LIKE:
        return replace(mesh, pieces=(cuboid(mesh.size - (0, 0, _BULGE / 2))[:8],))
    pieces = tuple(piece.copy() for piece in mesh.pieces or [hull])
    for depth in (piece[:, 2] for piece in pieces if np.ptp(piece[:, 2]) > half):  # No thin wall.
        depth[:] = np.where(np.abs(depth) > half - _BULGE, np.sign(depth) * half, depth)
    return replace(mesh, pieces=pieces)


def _add_rotors(model: Any) -> None:
    """Adds the motors' inertia to the links, since SDF has none and the damping needs it."""
    for joint in range(model.nu):
        body = model.jnt_bodyid[joint]
        damping = model.dof_damping[joint] - model.actuator_biasprm[joint, 2]
        if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE:
            model.body_mass[body] += damping * TIMESTEP
        else:
            model.body_inertia[body] += max(model.dof_armature[joint], damping * TIMESTEP)
