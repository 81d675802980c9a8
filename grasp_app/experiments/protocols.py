"""The experiments that `trials` runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice, product
from typing import get_args

import numpy as np

from grasp_app.app.requests import (
    ClearRequest,
    FollowRequest,
    HandoffRequest,
    PickPlaceRequest,
    Request,
    TidyRequest,
)
from grasp_app.app.scenario import default_scene
from grasp_app.grasping.goals import OnTable
from grasp_app.grasping.layouts import Home, Layout
from grasp_app.settings.layers import Settings
from sim import hard_tables
from sim.default_scenes import cluttered_table
from sim.faults import FaultKind, Sensor
from sim.hazards import HAZARDS, ordinary
from sim.props import PROPS
from sim.scene import Scene, SceneObject, ScenePerson
from sim.untidy_tables import tidy_trial
from tasks.pick_place import PickPlace

LYING_SOUP = "lying_soup"
"""This group is reported apart, as it is in the paper."""

_OBJECTS = ("cracker", "sugar", "soup", "mustard", "meat")
_PLACES = ((0.56, -0.16), (0.56, 0.16), (0.70, -0.14), (0.70, 0.14))
_YAWS_DEG = (0, 45, 90)
_RARE_STATES = ("make_way", "put_back", "recover")  # An ordinary pick never gets to these.
_SEEDS_PER_RIG = 1000  # More than any protocol has trials, so that no two rigs share a seed.


@dataclass(frozen=True)
class Trial:
    label: str
    group: str
    request: Request
    seed: int
    target: SceneObject | None = None
    """The object stands like this, amid known and unknown clutter."""
    person: ScenePerson | None = None
    table: Scene | None = None
    is_solvable: bool | None = None
    """This says whether the table leaves a safe way, where some do not."""

    def scene(self, settings: Settings) -> Scene:
        if self.table:
            return self.table
        if self.person:
            return Scene(person=self.person)
        if self.target and isinstance(self.request, PickPlaceRequest) and (to := self.request.to):
            props = np.random.default_rng(self.seed).permutation(list(PROPS))[:2].tolist()
            return cluttered_table(self.target, (to.x, to.y), settings, self.seed, props)
        return default_scene(self.request, settings, self.seed)


def _dope(first: int, settings: Settings) -> Iterator[Trial]:
    """Follows Tremblay et al., section 3.6. Each object is set down across the table."""
    groups = [*((name, name, False) for name in _OBJECTS), (LYING_SOUP, "soup", True)]
    for seed, ((group, name, lying), (place, xy), yaw) in enumerate(
        product(groups, enumerate(_PLACES), _YAWS_DEG), first
    ):
        request = PickPlaceRequest(name=name, to=OnTable(0.58, -0.17 * float(np.sign(xy[1]))))
        yield Trial(
            f"{group}-place{place + 1}-yaw{yaw}",
            group,
            request,
            seed,
            SceneObject(name=name, xy=xy, yaw_deg=yaw, lying=lying),
        )


def _pick_place(first: int, settings: Settings) -> Iterator[Trial]:
    for seed, (name, _) in enumerate(product(_OBJECTS, range(10)), first):
        x, y, yaw = (
            np.random.default_rng([18, seed])
            .uniform((0.55, -0.2, -np.pi), (0.7, 0.2, np.pi))
            .round(3)
            .tolist()
        )
        yield Trial(
            f"{name}-seed{seed}", name, PickPlaceRequest(name=name, to=OnTable(x, y, yaw)), seed
        )


def _thirty(
    request: Callable[[int], Request], person: ScenePerson | None = None
) -> Callable[[int, Settings], Iterator[Trial]]:
    def trials(first: int, settings: Settings) -> Iterator[Trial]:
        for seed in range(first, first + 30):
            one = request(seed)
            yield Trial(f"{one.name}-seed{seed}", one.name, one, seed, person=person)

    return trials


def _handoff(seed: int) -> Request:
    return HandoffRequest(name=_OBJECTS[seed % len(_OBJECTS)])


def _tidy(first: int, settings: Settings) -> Iterator[Trial]:
    for seed in range(first, first + 30):
        layout, table = tidy_trial(settings, seed)
        group = ("swap", "half_turn", "one_home")[seed % 3]
        yield Trial(f"{group}-seed{seed}", group, TidyRequest(layout=layout), seed, table=table)


def _clear(first: int, settings: Settings) -> Iterator[Trial]:
    request = ClearRequest(into=next(iter(settings.workcell.bins), "tray"))
    for seed in range(first, first + 30):
        yield Trial(f"table-seed{seed}", "table", request, seed)


def _hazards(first: int, settings: Settings) -> Iterator[Trial]:
    for seed, (group, number) in enumerate(product(HAZARDS, range(9)), first):
        rng = np.random.default_rng([30, seed])
        # A cracker box is the screen that hides things.
        table = ordinary(rng, str(rng.choice(_OBJECTS[group == "hidden" :])))
        HAZARDS[group](rng, table, number % 3, settings)
        request = PickPlaceRequest(name=table.name, to=OnTable(*table.goal.round(3).tolist()))
        label = f"{group}-seed{seed}"
        yield Trial(label, group, request, seed, table=table.scene, is_solvable=table.is_solvable)


def _faults(first: int, settings: Settings) -> Iterator[Trial]:
    """Fails each sensor in each state. The kinds take turns, so three rigs have every case."""
    states = [name for name in PickPlace.states() if name not in _RARE_STATES]
    for seed, (state, sensor) in enumerate(product(states, get_args(Sensor)), first):
        rng, kind = np.random.default_rng([31, seed]), get_args(FaultKind)[seed % 3]
        table = ordinary(rng, str(rng.choice(_OBJECTS)))
        duration = rng.choice([0.15, 0.5, 1.5, 4, 1000])
        fault = {"sensor": sensor, "kind": kind, "state": state, "duration": duration}
        table.more = {"faults": [fault | {"at": round(rng.uniform(0, 0.5), 2)}]}
        request = PickPlaceRequest(name=table.name, to=OnTable(*table.goal.round(3).tolist()))
        yield Trial(f"{sensor}-{kind}-{state}", sensor, request, seed, table=table.scene)


def _crowded(first: int, settings: Settings) -> Iterator[Trial]:
    for seed in range(first, first + 30):
        rng = np.random.default_rng([34, seed])
        name, count = str(rng.choice(_OBJECTS[1:])), int(rng.integers(4, 9))
        side, is_stacked = int(rng.choice([-1, 1])), rng.random() < 1 / 3
        table = hard_tables.crowd(name, count, is_stacked, side, rng)
        request = PickPlaceRequest(name=name, to=OnTable(0.6, -0.25 * side))
        group = "stacked" if is_stacked else "side_by_side"
        yield Trial(f"{group}-seed{seed}", group, request, seed, table=table)


def _upright(first: int, settings: Settings) -> Iterator[Trial]:
    """Has thirty that the fingers span, and then one of each way that they do not."""
    ways = list(hard_tables.lying_objects(settings))
    spanned = islice(cycle(way for way in ways if way[2]), 30)
    for seed, (name, side, spans) in enumerate([*spanned, *(w for w in ways if not w[2])], first):
        table = hard_tables.lying(name, side, settings, np.random.default_rng([35, seed]))
        request, label = PickPlaceRequest(name=name, upright=True), f"{name}-{side}-seed{seed}"
        yield Trial(label, name, request, seed, table=table, is_solvable=spans)


def _shelves(first: int, settings: Settings) -> Iterator[Trial]:
    for seed in range(first, first + 20):
        name, group = _OBJECTS[seed % 5], ("open", "under_a_board")[seed % 2]
        rng = np.random.default_rng([36, seed])
        table = hard_tables.with_shelf(name, group != "open", settings, rng)
        request = PickPlaceRequest(name=name, surface="shelf")
        yield Trial(f"{group}-seed{seed}", group, request, seed, table=table)


def _across(first: int, settings: Settings) -> Iterator[Trial]:
    """Has the object and its goal on opposite sides, too far apart for one of Baxter's arms.
    The objects are those that both of its hands fit."""
    for seed in range(first, first + 20):
        rng, name, side = np.random.default_rng([37, seed]), _OBJECTS[2 + seed % 3], (-1) ** seed
        x, y, to_x, to_y, yaw_deg = rng.uniform(
            (0.7, 0.28, 0.6, 0.45, -180), (0.8, 0.36, 0.7, 0.55, 180)
        ).round(3)
        table = Scene(objects=[SceneObject(name=name, xy=(x, side * y), yaw_deg=yaw_deg)])
        request = PickPlaceRequest(name=name, to=OnTable(to_x, -side * to_y))
        yield Trial(f"{name}-seed{seed}", name, request, seed, table=table)


def _kits(first: int, settings: Settings) -> Iterator[Trial]:
    for seed in range(first, first + 10):
        rng = np.random.default_rng([38, seed])
        names = rng.permutation(["soup", "soup", "meat", "meat", "sugar", "mustard"])[:4].tolist()
        layout = Layout(objects=[Home(name=name, into="tray") for name in names])
        table = hard_tables.with_tray(names, rng)
        yield Trial(f"kit-seed{seed}", "kit", TidyRequest(layout=layout), seed, table=table)


PROTOCOLS = {
    "crowded": _crowded,
    "upright": _upright,
    "shelves": _shelves,
    "across": _across,
    "kits": _kits,
    "hazards": _hazards,
    "faults": _faults,
    "tidy": _tidy,
    "clear": _clear,
    "dope": _dope,
    "pick_place": _pick_place,
    "stack": _thirty(lambda seed: PickPlaceRequest(name="meat", onto="cracker")),
    "handoff": _thirty(_handoff, ScenePerson()),
    "withdrawal": _thirty(_handoff, ScenePerson(whim="withdraws")),
    "follow": _thirty(lambda seed: FollowRequest(name="meat", leader="cracker")),
}


def trials_on(protocol: str, rig: int, settings: Settings) -> list[Trial]:
    return list(PROTOCOLS[protocol](rig * _SEEDS_PER_RIG, settings))
