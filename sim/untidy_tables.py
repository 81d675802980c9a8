"""The tables and layouts of the `tidy` trials."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from grasp_app.geometry import Array
from grasp_app.grasping.fingers import room_from_above
from grasp_app.grasping.layouts import Home, Layout, layout_fault
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings
from sim.default_scenes import MIN_TRIP, REACH, TableLayer, as_measured, with_fitting_fingers
from sim.props import PROPS
from sim.scene import Scene, SceneObject

_KINDS = ("mug", "mouse", "stapler")
_EDGE = 0.08  # m from the middle of a thing to the table's edge, at least.
_UNKNOWN = 2  # Things that the robot was never taught, which stand among the others.
_NEAR_BY = 0.3  # m along x and y from one of the objects, within which such a thing stands.


def tidy_trial(settings: Settings, seed: int) -> tuple[Layout, Scene]:
    """Gives a layout, and a table with a mug, a mouse, a stapler, up to two groceries and two
    unknown things. Each object and each home is anywhere that an arm whose fingers fit reaches.

    By turns, two have swapped homes; one is at home but half turned; or one is at home already.
    """
    rng = np.random.default_rng([22, seed])
    groceries = rng.permutation(["cracker", "sugar", "soup"])[: seed // 3 % 3].tolist()
    instances = dict.fromkeys(groceries, 0) | dict.fromkeys(_KINDS, seed + 1)
    entries = [SceneObject(name=name, xy=(0, 0), instance=n) for name, n in instances.items()]
    hands = with_fitting_fingers(Scene(objects=entries), list(instances), settings)
    settings = hands.laid_over(settings)
    shoulders = {name: _shoulders(settings, name, number) for name, number in instances.items()}
    table = settings.workcell.table
    area = np.add(np.transpose([table.x, table.y]), [[_EDGE], [-_EDGE]])
    while True:
        tidy, start = TableLayer(settings, in_view=False), TableLayer(settings, in_view=False)
        for name, number in instances.items():
            tidy.scatter(rng, name, area, partial(_suits, shoulders[name], None), number)
        homes = [Home(name=each.name, xy=each.xy, yaw_deg=each.yaw_deg) for each in tidy.entries]
        if len(homes) < len(instances) or layout_fault(homes, settings):
            continue
        a, b = (tidy.entries[index] for index in rng.permutation(len(homes))[:2])
        first = [
            [a.model_copy(update={"xy": b.xy}), b.model_copy(update={"xy": a.xy})],
            [a.model_copy(update={"yaw_deg": a.yaw_deg + 180})],
            [a],
        ][seed % 3]
        if not all(e.xy and _suits(shoulders[e.name], None, *e.xy) and start.add(e) for e in first):
            continue
        for home in (home for home in homes if home.name not in [each.name for each in first]):
            suits = partial(_suits, shoulders[home.name], home.xy)
            start.scatter(rng, home.name, area, suits, instances[home.name])
        if len(start.entries) == len(homes):
            _add_unknown(start, homes, area, rng)
            return Layout(objects=homes), hands.model_copy(update={"objects": start.entries})


def _add_unknown(
    table: TableLayer, homes: Sequence[Home], area: Array, rng: np.random.Generator
) -> None:
    """Adds unknown things near the objects, and clear of the homes, which nothing could free."""
    for home in homes:
        table.reserve(SceneObject(name=home.name, xy=home.xy))
    for name in rng.permutation(list(PROPS))[:_UNKNOWN].tolist():
        beside = table.entries[rng.integers(len(homes))].xy or (0, 0)
        table.scatter(rng, name, np.clip(np.add(beside, [[-_NEAR_BY], [_NEAR_BY]]), *area))


def _shoulders(settings: Settings, name: str, instance: int) -> list[Array]:
    """Gives the x and y of each arm whose fingers fit an object or, if none do, of them all."""
    arms, known = list(robot_model(settings.robot).arms.values()), as_measured(name, instance)
    fitting = [arm for arm in arms if room_from_above(known, arm.gripper)]
    return [arm.kinematics.shoulder[:2] for arm in fitting or arms]


def _suits(
    shoulders: Sequence[Array], away_from: Sequence[float] | None, x: float, y: float
) -> bool:
    is_in_reach = any(np.hypot(*(shoulder - (x, y))) < REACH for shoulder in shoulders)
    return is_in_reach and (not away_from or np.hypot(*np.subtract(away_from, (x, y))) > MIN_TRIP)
