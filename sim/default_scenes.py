"""The scenes that run when the user gives none."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.files.documents import PoseSection
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.fingers import best_adjustment, room_from_above
from grasp_app.grasping.layouts import Layout
from grasp_app.objects.catalogue import KnownObject, find_object, upright, ycb_objects
from grasp_app.objects.raster import draw
from grasp_app.robot.gripper import Gripper
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings, load_settings
from grasp_app.world.workcell import fixed_obstacles
from sim.person import offered_pose
from sim.props import model_of
from sim.scene import Scene, SceneObject, ScenePerson

_BOXES = ("cracker", "sugar")
_ROOM_FOR_FINGERS = 0.05  # m between any two things.
MIN_TRIP = 0.125  # m from a thing to its goal, so that the move is plain to see.
_MIN_VISIBLE = 0.7  # The share of each thing that the waist camera shows.
# The lowest and highest x and y: of an object to pick, of the things around it, and for tidying.
_REACHABLE = (0.54, -0.22), (0.72, 0.22)
_IN_VIEW = (0.52, -0.36), (0.92, 0.36)
_TIDY_AREA = (0.51, -0.27), (0.76, 0.27)
REACH = 0.74  # m from a shoulder. Any arm may have the fingers that fit, so each must reach.
_TRIES, _TABLES = 600, 8  # Places that are drawn for one thing, and fresh starts for a table.


class TableLayer:
    """Things that keep apart, and leave each other mostly in view."""

    def __init__(self, settings: Settings, in_view: bool = True) -> None:
        """Without `in_view`, things may be hidden, or outside the waist camera's picture."""
        self._floor, self._in_view = settings.workcell.table.height, in_view
        self._camera_from_base = settings.workcell.camera.base_from_camera.inverse()
        model = settings.simulation.waist_camera
        # Wider than the real picture, so that what falls outside that counts as hidden.
        self._camera = Intrinsics.ideal(
            120, 120, 40 / np.tan(np.radians(model.field_of_view_deg) / 2)
        )
        rows = round(40 * model.height / model.width)
        self._picture = np.s_[60 - rows : 60 + rows, 20:100]
        self._boxes = fixed_obstacles(settings.workcell, Pose.at((0, 0, self._floor)))[2:]
        self._depths: list[Array] = []
        self._goals: list[Array] = []
        self.entries: list[SceneObject] = []

    def reserve(self, entry: SceneObject) -> None:
        """Keeps room for a thing at any yaw, where nothing but the first thing hides it."""
        box, depth = self._placed(entry)
        width = np.hypot(*box.size[[0, 2]]) - 0.02
        self._boxes.append(Box("goal", box.pose, np.array([width, box.size[1], width])))
        self._goals.append(depth)

    def add(self, entry: SceneObject, regardless: bool = False) -> bool:
        box = self._placed(entry, drawn=False)[0]
        goals = [other for other in self._boxes if other.name == "goal"]
        apart = all(box.gap_to(other) > _ROOM_FOR_FINGERS for other in self._boxes)
        if not regardless and not (
            apart and all(box.pose.distance_to(g.pose) > MIN_TRIP for g in goals)
        ):
            return False
        depths = [*self._depths, self._placed(entry)[1]]
        shown = not self._in_view or all(self._shows(one, depths) for one in depths)
        hides_a_goal = self._in_view and any(
            self._shows(goal, [goal]) and not self._shows(goal, [goal, *depths[1:]])
            for goal in self._goals
        )
        if not regardless and (hides_a_goal or not shown):
            return False
        self._boxes.append(box)
        self._depths = depths
        self.entries.append(entry)
        return True

    def scatter(
        self,
        rng: np.random.Generator,
        name: str,
        area: ArrayLike,
        allowed: Callable[[float, float], bool] = lambda x, y: True,
        instance: int = 0,
    ) -> None:
        """Adds a thing anywhere in an area, or leaves it out if the table has no room."""
        for _ in range(_TRIES):
            x, y = rng.uniform(*np.array(area)).round(4)
            if not allowed(x, y):
                continue
            yaw_deg = round(rng.uniform(-180, 180), 1)
            if self.add(SceneObject(name=name, xy=(x, y), yaw_deg=yaw_deg, instance=instance)):
                return

    def _placed(self, entry: SceneObject, drawn: bool = True) -> tuple[Box, Array]:
        assert entry.xy
        mesh = model_of(entry.name, entry.instance)[0]
        pose = upright((*entry.xy, self._floor), np.radians(entry.yaw_deg)) @ Pose.at(
            (0, 0, 0), (np.pi / 2 * entry.lying, 0, 0)
        )
        pose = pose.shifted(Z * mesh.size[2 if entry.lying else 1] / 2)
        depth = (
            draw(mesh, self._camera_from_base @ pose, self._camera).depth if drawn else np.empty(0)
        )
        return Box(entry.name, pose, mesh.size), depth

    def _shows(self, depth: Array, everything: Sequence[Array]) -> bool:
        own = np.isfinite(depth)
        return bool(
            (own & (depth <= np.min(everything, axis=0)))[self._picture].sum()
            > _MIN_VISIBLE * own.sum()
        )


def cluttered_table(
    target: SceneObject | str,
    goal: tuple[float, float],
    settings: Settings,
    seed: int,
    props: Sequence[str] = (),
) -> Scene:
    """Lays the target as given or anywhere in reach, the other known objects around it, and the
    `props` close by."""
    rng, table = np.random.default_rng([3, seed]), TableLayer(settings)
    if isinstance(target, str):
        table.reserve(SceneObject(name=target, xy=goal))
        table.scatter(rng, target, _REACHABLE)
    else:
        table.reserve(target.model_copy(update={"xy": goal}))
        table.add(target, regardless=True)
    first = table.entries[0]
    for name in props:
        table.scatter(
            rng, name, np.clip(np.add(first.xy or 0, [[-0.17], [0.17]]), *_IN_VIEW).tolist()
        )
    for name in ycb_objects():
        if name != first.name:
            table.scatter(rng, name, _IN_VIEW)
    return Scene(objects=table.entries)


def stacking_table(top: KnownObject, support: KnownObject, seed: int) -> Scene:
    """Lays an object and its support. A box lies at any yaw, tilted by up to 10°.

    On odd seeds the other object starts on a third.
    """
    rng = np.random.default_rng([15, seed])
    side = rng.choice([-1, 1])

    def somewhere(name: str, sign: int, **more: object) -> SceneObject:
        xy = rng.uniform(0.58, 0.68), sign * rng.uniform(0.13, 0.2)
        return SceneObject.model_validate(
            {"name": name, "xy": xy, "yaw_deg": rng.uniform(-180, 180), **more}
        )

    lies = support.name in _BOXES
    entries = [somewhere(support.name, side, lying=lies, tilt_deg=rng.uniform(0, 10) * lies)]
    stand = next((name for name in _BOXES if name not in (top.name, support.name)), None)
    if seed % 2 and stand:
        entries += [
            somewhere(stand, -side, lying=True),
            SceneObject(name=top.name, on=stand, yaw_deg=rng.uniform(-180, 180)),
        ]
    else:
        entries.append(somewhere(top.name, -side))
    return Scene(objects=entries)


def alone(known: KnownObject, seed: int) -> Scene:
    """Lays one object to the side, leaving the middle for a person."""
    rng = np.random.default_rng([16, seed])
    xy = rng.uniform(0.54, 0.62), rng.choice([-1, 1]) * rng.uniform(0.2, 0.24)
    return Scene(objects=[SceneObject(name=known.name, xy=xy, yaw_deg=rng.uniform(-180, 180))])


def held_out(settings: Settings, seed: int) -> Scene:
    """Has a person offer a thing about upright, with its front roughly towards the robot."""
    rng, place = np.random.default_rng([24, seed]), offered_pose("offer", settings, seed).position
    lean = Pose.at((0, 0, 0), (rng.uniform(0.2, 0.6), 0, rng.uniform(-0.3, 0.3)))
    pose = upright(place, rng.uniform(-0.6, 0.6)) @ lean
    return Scene(person=ScenePerson(pose=PoseSection.of(pose)))


def _suits(
    settings: Settings, away_from: Sequence[tuple[float, float]], x: float, y: float
) -> bool:
    shoulders = (arm.kinematics.shoulder[:2] for arm in robot_model(settings.robot).arms.values())
    is_in_reach = all(np.hypot(*(shoulder - (x, y))) < REACH for shoulder in shoulders)
    return is_in_reach and all(np.hypot(x - a, y - b) > MIN_TRIP for a, b in away_from)


def messy_table(layout: Layout, settings: Settings, seed: int) -> Scene:
    """Lays a layout's objects in reach and away from home."""
    rng, homes = np.random.default_rng([21, seed]), layout.objects
    for _ in range(_TABLES):
        table = TableLayer(settings)
        for home in sorted(homes, key=lambda home: -find_object(home.name).radius):
            own_homes = [each.xy for each in homes if each.xy and each.name == home.name]
            table.scatter(rng, home.name, _TIDY_AREA, partial(_suits, settings, own_homes))
        if len(table.entries) == len(homes):
            return Scene(objects=table.entries)
    raise InputError("The default table has no room for so many objects. Give a --scene.")


def as_measured(name: str, instance: int) -> KnownObject:
    """Gives a known object at the size of one of its instances."""
    known = find_object(name)
    return known.resized(model_of(name, instance)[0].size) if instance else known


def with_fitting_fingers(scene: Scene, names: Sequence[str], settings: Settings) -> Scene:
    """Gives the scene with the fingers' slots that an operator would choose for these objects,
    unless the user has said where the fingers are."""
    robot = settings.robot
    grippers = [Gripper.of(robot, arm) for arm in robot.arms]
    if scene.fingers or robot.finger_gaps or not all(g.spec.slot_pitch for g in grippers):
        return scene
    if robot.fingers != load_settings().robot.fingers:
        return scene
    instances = {entry.name: entry.instance for entry in scene.objects}
    objects = [as_measured(name, instances.get(name, 0)) for name in names]
    if all(any(room_from_above(known, gripper) for gripper in grippers) for known in objects):
        return scene
    chosen = zip(robot.arms, best_adjustment(grippers, objects), strict=True)
    fingers = {arm: gripper.slots for arm, gripper in chosen}
    return scene.model_copy(update={"fingers": fingers})
