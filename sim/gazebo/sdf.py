"""Writes the workcell as an SDF world, from the very model that MuJoCo would run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import trimesh

from grasp_app.cameras.images import write_image
from grasp_app.geometry import Array, Pose
from sim.mujoco.model import TIMESTEP
from sim.mujoco.robot import HIDDEN, Kind

_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint
_MUJOCO_FROM_GAZEBO_CAMERA = Pose(np.array([[0.0, -1, 0], [0, 0, 1], [-1, 0, 0]]))
# Collision bitmasks. A person holds an object by a spring, so the two must not collide.
_MASKS = {Kind.PERSON: 1, Kind.OBJECT: 2}
_PAD_FRICTION = 10  # DART takes the lower of two coefficients, so this lets the object's decide.
_PLUGINS: dict[str, dict[str, str]] = {
    "physics": {},
    "sensors": {"render_engine": "ogre2"},
}


def write_world(model: Any, folder: Path, size: tuple[int, int], cameras: list[str]) -> Path:
    """Writes `world.sdf` and its meshes to `folder`, and gives its path.

    Each child of MuJoCo's world body becomes a model. Joints keep their names, and links are named
    by `body_name`. `size` is the cameras' width and height in pixels.
    """
    writer = _Writer(model, folder, size, cameras)
    document = Element("sdf", version="1.9")
    world = _add(document, "world", name="workcell")
    physics = {
        "max_step_size": TIMESTEP,
        "real_time_factor": 0,
        "max_contacts": 20,
        "dart": {"solver": {"solver_type": "pgs"}},
    }
    # The default solver puts a flat pad's whole force on one corner, about which things swing.
    _add(world, "physics", physics, name="dart", type="dart")
    for system, settings in _PLUGINS.items():
        name = f"gz::sim::systems::{system.title()}"
        _add(world, "plugin", settings, filename=f"gz-sim-{system}-system", name=name)
    ambient = [*np.sqrt(model.vis.headlight.ambient.clip(0, 1)), 1]
    _add(world, "scene", {"ambient": ambient, "background": [0.7, 0.7, 0.7, 1], "grid": False})
    for index in range(model.nlight):
        light = model.light(index)
        lamp = {
            "diffuse": [*light.diffuse.clip(0, 1), 1],
            "specular": [*light.specular.clip(0, 1), 1],
            "direction": light.dir,
            "cast_shadows": bool(light.castshadow[0]),
        }
        _add(world, "light", lamp, name=f"lamp{index}", type="directional")
    for root in np.unique(model.body_rootid):
        writer.add_model(world, int(root))
    ElementTree.ElementTree(document).write(folder / "world.sdf")
    return folder / "world.sdf"


def body_name(body: int) -> str:
    return f"body{body}"


class _Writer:
    def __init__(self, model: Any, folder: Path, size: tuple[int, int], cameras: list[str]) -> None:
        self._model, self._folder, self._size = model, folder, size
        self._cameras = [model.camera(name) for name in cameras]
        self._at_zero = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._at_zero)

    def add_model(self, world: Element, root: int) -> None:
        model = self._model
        about = {"static": not model.body_dofnum[root], "pose": self._pose(root)}
        element = _add(world, "model", about, name=body_name(root))
        for body in np.flatnonzero(model.body_rootid == root).tolist():
            self._add_link(element, body, self._pose(root).inverse() @ self._pose(body))
            joint = model.body_jntadr[body]
            if body != root or (joint >= 0 and model.jnt_type[joint] != _JOINT.mjJNT_FREE):
                self._add_joint(element, body, joint)

    def _pose(self, body: int) -> Pose:
        return _pose(self._at_zero.xpos[body], self._at_zero.xquat[body])

    def _add_link(self, parent: Element, index: int, pose: Pose) -> None:
        model, body = self._model, self._model.body(index)
        about = {"pose": pose, "gravity": not model.body_gravcomp[index]}
        link = _add(parent, "link", about, name=body_name(index))
        if body.weldid[0] and body.mocapid[0] < 0:
            inertia = dict(zip(("ixx", "iyy", "izz"), body.inertia, strict=True))
            inertial = {"pose": _pose(body.ipos, body.iquat), "mass": body.mass, "inertia": inertia}
            _add(link, "inertial", inertial)
        for geom in map(model.geom, np.flatnonzero(model.geom_bodyid == index)):
            shape = self._shape(geom)
            if kind := int(geom.contype[0]):
                friction = geom.friction[0] if kind == Kind.OBJECT else _PAD_FRICTION
                surface = {
                    "friction": {"ode": {"mu": friction, "mu2": friction}},
                    "contact": {"collide_bitmask": _MASKS.get(Kind(kind), 3)},
                }
                _add(link, "collision", shape | {"surface": surface}, name=f"solid{geom.id}")
            if geom.group[0] < HIDDEN:
                looks = shape | {"material": self._material(geom)}
                _add(link, "visual", looks, name=f"looks{geom.id}")
        for camera in self._cameras:
            if camera.bodyid[0] == index:
                self._add_camera(link, camera)

    def _add_joint(self, parent: Element, body: int, joint: int) -> None:
        model, above = self._model, self._model.body_parentid[body]
        ends = {"parent": body_name(above) if above else "world", "child": body_name(body)}
        if joint < 0:
            _add(parent, "joint", ends, name=f"{model.body(body).name}_mount", type="fixed")
            return
        slides = model.jnt_type[joint] == _JOINT.mjJNT_SLIDE
        # A finger that meets its limit sticks there, so only its servo bounds it.
        lower, upper = model.jnt_range[joint] + np.array([-0.02, 0.02]) * slides
        axis = {"xyz": model.jnt_axis[joint], "limit": {"lower": lower, "upper": upper}}
        kind = "prismatic" if slides else "revolute"
        _add(parent, "joint", ends | {"axis": axis}, name=model.joint(joint).name, type=kind)

    def _add_camera(self, link: Element, camera: Any) -> None:
        width, height = self._size
        lens = {
            "horizontal_fov": 2 * np.arctan(np.tan(np.radians(camera.fovy) / 2) * width / height),
            "image": {"width": width, "height": height, "anti_aliasing": 0},
            "clip": {"near": 0.015, "far": 10},
            "triggered": True,
            "trigger_topic": f"/{camera.name}/trigger",
        }
        pose = _pose(camera.pos, camera.quat) @ _MUJOCO_FROM_GAZEBO_CAMERA
        sensor = {"pose": pose, "topic": f"/{camera.name}/image", "camera": lens}
        _add(link, "sensor", sensor, name=camera.name, type="camera")

    def _shape(self, geom: Any) -> dict[str, Any]:
        pose, kind, size = _pose(geom.pos, geom.quat), geom.type[0], geom.size
        geometry: dict[str, Any]
        if kind == _GEOM.mjGEOM_MESH and self._is_box(geom):
            geometry = {"box": {"size": 2 * size}}
        elif kind == _GEOM.mjGEOM_MESH:
            geometry = {"mesh": {"uri": self._mesh_file(geom).as_uri()}}
        elif kind == _GEOM.mjGEOM_CAPSULE:
            geometry = {"capsule": {"radius": size[0], "length": 2 * size[1]}}
        elif kind == _GEOM.mjGEOM_PLANE:
            pose, geometry = pose.shifted((0, 0, -0.5)), {"box": {"size": [*2 * size[:2], 1]}}
        else:
            geometry = {"box": {"size": 2 * size}}
        return {"pose": pose, "geometry": geometry}

    def _is_box(self, geom: Any) -> bool:
        """Tells whether a mesh is just a box, whose contacts DART finds far better as a box."""
        model, mesh = self._model, geom.dataid[0]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return len(vertices) == 8 and np.allclose(np.abs(vertices), geom.size, atol=1e-5)

    def _mesh_file(self, geom: Any) -> Path:
        model, mesh = self._model, geom.dataid[0]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        shape = trimesh.Trimesh(vertices, faces, process=False)
        if (first := model.mesh_texcoordadr[mesh]) < 0:
            shape.export(file := self._folder / f"mesh{mesh}.stl")
        else:
            uv = model.mesh_texcoord[first:][: len(vertices)] * [1, -1] + [0, 1]
            shape.visual = trimesh.visual.TextureVisuals(uv=uv)
            text = trimesh.exchange.obj.export_obj(shape, include_normals=True, digits=5)
            (file := self._folder / f"mesh{mesh}.obj").write_text(text, encoding="ascii")
        return file

    def _material(self, geom: Any) -> dict[str, Any]:
        model, finish = self._model, {"metalness": 0, "roughness": 0.7}
        if geom.matid[0] < 0:
            colour = [*geom.rgba[:3] ** 2.2, 1]  # Gazebo's colours are linear.
            return {"diffuse": colour, "specular": [0.1, 0.1, 0.1, 1], "pbr": {"metal": finish}}
        index = model.mat_texid[geom.matid[0], mujoco.mjtTextureRole.mjTEXROLE_RGB]
        write_image(file := self._folder / f"texture{index}.png", model.tex(index).data)
        return {
            "diffuse": [1, 1, 1, 1],
            "specular": [*[model.mat_specular[geom.matid[0]]] * 3, 1],
            "pbr": {"metal": finish | {"albedo_map": file.as_uri()}},
        }


def _pose(position: Array, quaternion_wxyz: Array) -> Pose:
    return Pose.from_quaternion(position, np.roll(quaternion_wxyz, -1))


def _add(parent: Element, tag: str, content: Any = None, **attributes: str) -> Element:
    """Adds an XML element. A mapping becomes its child elements, and any other content its text."""
    element = ElementTree.SubElement(parent, tag, attributes)
    if isinstance(content, Mapping):
        for child, value in content.items():
            _add(element, child, value)
    elif isinstance(content, Pose):
        element.set("rotation_format", "quat_xyzw")
        element.text = " ".join(map(str, [*content.position, *content.quaternion_xyzw]))
    elif content is not None:
        words = (
            str(v).lower() if isinstance(v, bool) else str(v) for v in np.ravel(content).tolist()
        )
        element.text = " ".join(words)
    return element
