"""A run as a 3-D scene. The report, the live view and the log's Foxglove topics all show this."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_app.boxes import UNKNOWN, Box
from grasp_app.errors import InputError
from grasp_app.files.documents import validate
from grasp_app.geometry import Array, Pose, Z
from grasp_app.objects.catalogue import find_object
from grasp_app.objects.measured import measured_object
from grasp_app.record.surfaces import Surface, surfaces_of
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.model import RobotModel, robot_model
from grasp_app.robot.shapes import convex_shape
from grasp_app.settings.layers import stored_settings
from grasp_app.world.workcell import fixed_obstacles

Latest = Mapping[str, Any]
"""This holds the newest message of each topic, by the topic's name."""
Rgba = tuple[float, float, float, float]

BASE, BOX = "base", "box"
GOAL, SEEN = (0.05, 0.6, 0.3, 1.0), (0.1, 0.45, 0.95, 1.0)
_WOOD, _FIXED, _PATH = (0.87, 0.8, 0.69, 1.0), (0.55, 0.58, 0.62, 0.85), (0.55, 0.25, 0.85, 1.0)
_UNKNOWN, _UNSEEN, _PERSON = (1, 0.55, 0.1, 0.35), (0.3, 0.35, 0.45, 0.22), (0.95, 0.2, 0.4, 0.25)
_BODY_DETAIL, _ARM_DETAIL, _HAND_DETAIL = 0.03, 0.016, 0.005  # m. Smaller things are left out.
_ANGLES = np.linspace(0, 2 * np.pi, 25)
_RING = 0.045 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES])


@dataclass(frozen=True, eq=False)
class Item:
    """A model or a line, which rides on a frame."""

    model: str | None = None
    pose: Pose = Pose()
    frame: str = BASE
    size: Array | None = None
    """With this, the model fills a unit cube, and is stretched to these metres."""
    line: Array | None = None
    colour: Rgba | None = None
    """This replaces the model's own colours."""
    label: str = ""

    def to_json(self) -> dict[str, Any]:
        pose = np.append(self.pose.position, self.pose.quaternion_xyzw)
        arrays = {"size": self.size, "line": self.line, "pose": pose}
        data = {key: value.round(4).tolist() for key, value in arrays.items() if value is not None}
        about = {"model": self.model, "frame": self.frame, "colour": self.colour}
        return data | {key: value for key, value in about.items() if value} | {"label": self.label}


class Drawing:
    """The scene is made of named layers of items. Each layer follows a few topics."""

    def __init__(self, header: dict[str, Any]) -> None:
        settings = stored_settings(header["settings"], "the log's settings")
        self.calibration = validate(Calibration, header["calibration"], "the log's calibration")
        self._header, self.workcell = header, settings.workcell
        self.table = self.calibration.table(self.workcell)
        robot = robot_model(settings.robot)
        self.arms, self._robot = robot.arms, _robot_models(robot)
        cube = Box("", Pose(), np.ones(3)).corners
        self.models = {BOX: surfaces_of(convex_shape(cube), 1), **self._robot}
        """These are by name. More are added as layers come to need them."""
        self._sources: dict[str, list[object]] = {}

    def frames(self, latest: Latest) -> dict[str, list[float]]:
        """Gives each frame's position and quaternion (xyzw) in the base frame."""
        poses = {"waist": self.calibration.base_from_camera.pose}
        for name, arm in self.arms.items() if "joint_states" in latest else ():
            state = latest["joint_states"][name]
            joints = state["joints"] + self.calibration.joint_offsets(name)
            *links, tool = arm.kinematics.frames(joints)
            fingers = arm.gripper.finger_frames(state["opening"])
            hand = tool @ arm.gripper.hand_from_tool.inverse()
            poses |= {f"{name}/link{index}": link for index, link in enumerate(links)}
            poses |= {f"{name}/finger{index}": tool @ f for index, f in enumerate(fingers)}
            poses |= {f"{name}/hand": hand, f"{name}/tool": tool}
            poses[name] = hand @ self.calibration.hand_from_camera(arm)
        rows = dict(zip(poses, _rows(poses.values()), strict=True))
        for kind in ("objects", "people"):
            for index, pose in enumerate(latest.get("truth", {}).get(kind, [])):
                rows[f"truth/{kind}{index}"] = np.array(pose["position"] + pose["quaternion_xyzw"])
        return {name: row.round(4).tolist() for name, row in rows.items()}

    def changed_layers(self, latest: Latest) -> dict[str, list[Item]]:
        """Gives the layers that have changed since the last call."""
        layers: dict[str, tuple[Callable[[Latest], Iterable[Item]], tuple[str, ...]]] = {
            "robot": (self._robot_parts, ()),
            "workcell": (self._workcell, ()),
            "truth": (self._truth, ("bodies",)),
            "estimates": (self._estimates, ("objects", "world")),
            "obstacles": (_obstacles, ("obstacles",)),
            "unseen": (_unseen, ("obstacles",)),
            "people": (_people, ("people",)),
            "path": (self._path, ("plans",)),
            "goal": (self._goal, ("objects", "targets", "result")),
        }
        changed = {}
        for name, (draw, topics) in layers.items():
            if self._sources.get(name) != (sources := [latest.get(topic) for topic in topics]):
                self._sources[name], changed[name] = sources, list(draw(latest))
        return changed

    def object_item(self, entry: dict[str, Any]) -> Item:
        """Draws an object as the log describes it, or a box if its model is no longer installed."""
        name, model, size = entry["name"], BOX, np.array(entry.get("size", [0.05] * 3))
        with suppress(InputError):
            hull = entry.get("hull")
            model_name = f"model/{name}/{hash(str(hull))}" if hull else f"model/{name}"
            known = measured_object(np.array(hull)) if hull else find_object(name)
            if model_name not in self.models:
                surface = Surface.of(known.mesh)
                self.models[model_name] = [replace(surface, vertices=surface.vertices / known.size)]
            model, size = model_name, np.array(entry.get("size", known.size))
        return Item(model, pose_of(entry) if "position" in entry else Pose(), size=size, label=name)

    @property
    def focus(self) -> list[float]:
        """A view looks at this point, above the working area and a little towards the robot."""
        table, space = self.workcell.table, self.workcell.workspace
        x, y = np.clip([space.x, space.y], *np.transpose([table.x, table.y])[..., None]).mean(
            axis=1
        )
        return list(self.table.apply([0.85 * x, y, 0.2]).round(3).tolist())

    def as_json(self, layers: Mapping[str, list[Item]], known: set[str]) -> dict[str, Any]:
        """Gives layers for a page, with those of their models that are not `known` to it. These
        are then added to `known`."""
        new = {item.model for items in layers.values() for item in items if item.model} - known
        known |= new
        return {
            "layers": {name: [item.to_json() for item in items] for name, items in layers.items()},
            "models": {name: [surface.to_json() for surface in self.models[name]] for name in new},
        }

    def ring(self, x: float, y: float, label: str, z: float | None = None) -> Item:
        """Marks a spot, which by default is on the table."""
        spot = self.table @ Pose.at((x, y, 0)) if z is None else Pose.at((x, y, z))
        return Item(pose=spot, line=_RING, colour=GOAL, label=label)

    def _robot_parts(self, latest: Latest) -> Iterator[Item]:
        return (Item(name, frame=name) for name in self._robot)

    def _workcell(self, latest: Latest) -> Iterator[Item]:
        table, camera, *others = fixed_obstacles(self.workcell, self.table)
        yield from (_box(table, _WOOD), _box(camera, _FIXED))
        firsts = {box.name: box for box in reversed(others)}  # A bin has four walls, and one label.
        yield from (_box(box, _FIXED, box.name * (firsts[box.name] is box)) for box in others)

    def _truth(self, latest: Latest) -> Iterator[Item]:
        if "bodies" not in latest:  # Logs of format 1 give only each body's name and size.
            for index, body in enumerate(self._header["bodies"]):
                yield replace(self.object_item(body), frame=f"truth/objects{index}")
        for kind, bodies in latest.get("bodies", {}).items():
            for index, body in enumerate(bodies):
                name = f"truth/{kind}{index}"
                self.models[name] = [Surface.from_json(each) for each in body["surfaces"]]
                yield Item(name, frame=BASE if kind == "wedges" else name, label=body["name"])

    def _estimates(self, latest: Latest) -> Iterator[Item]:
        world = latest.get("world") or latest.get("objects") or {"objects": []}
        yield from map(self.object_item, world["objects"])
        for held in world.get("held", []):
            yield replace(self.object_item(held), frame=f"{held['arm']}/tool")

    def _path(self, latest: Latest) -> Iterator[Item]:
        if plan := latest.get("plans"):
            joints = np.array([waypoint["joints"] for waypoint in plan["waypoints"]])
            yield Item(line=self.arms[plan["arm"]].kinematics.tips(joints)[:, :, 3], colour=_PATH)

    def _goal(self, latest: Latest) -> Iterator[Item]:
        job = self._header["job"] | (latest.get("result") or {}).get("job", {})
        homes = (job.get("layout") or {}).get("objects", [])
        for home in (home for home in homes if home.get("xy")):
            yield self.ring(home["xy"][0], home["xy"][1], f"home of {home['name']}")
        if to := job.get("to"):
            yield self.ring(to["x"], to["y"], "goal")
        elif job.get("pose"):
            x, y, z = job["pose"]["position"]
            yield self.ring(x, y, "goal", z)
        elif job.get("into") in self.workcell.bins:
            yield self.ring(*self.workcell.bins[job["into"]].xy, "goal")
        elif support := job.get("onto") or job.get("surface"):
            seen = map(self.object_item, latest.get("objects", {}).get("objects", []))
            for item in (*seen, *self._workcell(latest)):
                if item.label == support and item.size is not None:
                    x, y, _ = item.pose.position
                    top = Box("", item.pose, item.size).corners[:, 2].max()
                    yield self.ring(x, y, "goal", top)
        elif not homes and (target := latest.get("targets")) and target["moment"] == "release":
            item = self.object_item(target["believed"])
            wanted = pose_of(target["wanted"])
            below = np.abs(wanted.rotation[2]) @ np.asarray(item.size) / 2
            x, y, z = wanted.position - Z * below
            yield self.ring(x, y, "goal", z)


def pose_of(entry: dict[str, Any]) -> Pose:
    """Gives the pose in a message. With no quaternion, it is not turned."""
    return Pose.from_quaternion(entry["position"], entry.get("quaternion_xyzw", (0, 0, 0, 1)))


def _obstacles(latest: Latest) -> Iterator[Item]:
    columns = latest.get("obstacles", {}).get("columns", [])
    return (_logged_box(each, _UNKNOWN) for each in columns if each.get("name") == UNKNOWN)


def _unseen(latest: Latest) -> Iterator[Item]:
    columns = latest.get("obstacles", {}).get("columns", [])
    return (_logged_box(each, _UNSEEN) for each in columns if each.get("name") != UNKNOWN)


def _people(latest: Latest) -> Iterator[Item]:
    return (_logged_box(each, _PERSON) for each in latest.get("people", {}).get("boxes", []))


def _logged_box(entry: dict[str, Any], colour: Rgba) -> Item:
    return Item(BOX, pose_of(entry), size=np.array(entry["size"]), colour=colour)


def _box(box: Box, colour: Rgba, label: str = "") -> Item:
    return Item(BOX, box.pose, size=box.size, colour=colour, label=label)


def _rows(poses: Iterable[Pose]) -> Array:
    positions, rotations = zip(*((pose.position, pose.rotation) for pose in poses), strict=True)
    turns = Rotation.from_matrix(np.array(rotations))
    return np.hstack([np.array(positions), turns.as_quat()])


@lru_cache(4)
def _robot_models(robot: RobotModel) -> dict[str, list[Surface]]:
    """Gives each part's surfaces, under the name of the frame that it rides on."""
    models = {BASE: surfaces_of(robot.body_shape, _BODY_DETAIL)}
    for name, arm in robot.arms.items():
        for index, link in enumerate(arm.links):
            models[f"{name}/link{index}"] = surfaces_of(link.shape, _ARM_DETAIL)
        models[f"{name}/hand"] = surfaces_of(arm.palm_shape, _HAND_DETAIL)
        finger = surfaces_of(arm.finger_shape, _HAND_DETAIL)
        models |= {f"{name}/finger{index}": finger for index in range(2)}
    return models
