"""Takes the wrist cameras to where the waist camera has missed an object, or seen it poorly."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, product

import numpy as np

from grasp_app.boxes import bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.perception.constraints import resting_face, with_tilt_in_doubt
from grasp_app.perception.detector import overlap
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.model import ArmModel
from tasks.skills import look, space
from tasks.skills.finding import detect
from tasks.station import Station

_FLAT = np.cos(np.radians(12))  # An object that leans less may be resting on a face.
_SURE = 0.8  # With a lower score, as in a crowd, a pose may be tens of degrees off.
_WELL_SIZED = 0.3  # Of a clear picture from the side: a lesser view misjudges a height or the ends.
_SEARCH_RADIUS = 0.75  # m from a shoulder: about as far as these arms grasp from above.
_TILE, _MAX_SEARCHED = 0.25, 8  # A search looks once at each square of this many metres.
_ALL_ROUND = np.radians([60, 120, 180, -120, -60, 0])  # Bearings. The last is the hardest to reach.
_HIDING_PLACE = 30  # Square centimetres of a tile that make it worth a look: a can's footprint.


class NewObjectError(TaskError):
    """A wrist camera has found an object that a plan did not allow for."""


def search_for(station: Station, *names: str) -> None:
    """Looks for objects from the wrists, behind things and outside the waist camera's view, unless
    they are known already. Whatever it finds joins the known objects. Name each copy.

    One that has been seen only poorly gets another look."""

    def missing() -> Counter[str]:
        return Counter(names) - Counter(thing.name for thing in station.objects)

    def in_doubt() -> list[Estimate]:
        return [t for t in station.objects if t.name in names and _is_poorly_seen(t)]

    if not station.may_move or not (missing() or in_doubt()):
        return
    with station.off_the_clock():
        at_things = _at_things(station, is_aslant=False), _at_things(station, is_aslant=True)
        ways = behind_things(station), *at_things, _under_things(station)
        for arm in chain(*ways) if missing() else ():
            _add_new(station, arm, missing())
            if not missing():
                break
        for thing in in_doubt():
            _from_beside(station, thing)
        space.park_all(station)


def _is_poorly_seen(thing: Estimate) -> bool:
    if thing.known.spec.kind:
        return bool(thing.vantages.bearings) and thing.vantages.ends < _WELL_SIZED
    return not thing.known.folder and thing.score < _SURE


def size_up(station: Station, thing: Estimate) -> None:
    """Looks at a mug, a mouse or a stapler from above and from the side, which tells its size and
    its place better than any one picture."""
    station.note(f"takes a closer look at the {thing.name}")
    with station.off_the_clock():
        _from_beside(station, _from_bearing(station, thing, np.zeros(3)) or thing)
        space.park_all(station)


def _from_beside(station: Station, thing: Estimate) -> None:
    """Looks at one of its long sides, or failing that the other."""
    sides = _near_side_first(thing.pose.rotation[:, 2] * (1, 1, 0), thing.pose.position)
    any(_from_bearing(station, thing, side) for side in sides)


def _from_bearing(station: Station, thing: Estimate, bearing: Array) -> Estimate | None:
    arm = station.arms_by_nearness(spot := thing.pose.position)[0]
    detect_it = partial(look.once_more, station, arm, thing)
    return space.from_side(station, arm, spot, bearing, detect_it)


def recognise(station: Station, arm: ArmModel) -> None:
    """Looks from a wrist for objects that the waist camera has missed, as in a crowd. It raises
    NewObjectError if it finds any, since they may upset a plan."""
    if found := _add_new(station, arm):
        raise NewObjectError(Reason.NO_PLAN, f"A {found[0].name} stands in the way.")


def _add_new(station: Station, arm: ArmModel, wanted: Collection[str] = ()) -> list[Estimate]:
    """Adds the objects that a wrist camera newly shows. An added one with no print counts only if
    it is `wanted`, since any solid of one colour may pass for it."""
    picture, _, seen = detect(station, arm.name, station.base_from_wrist_camera(arm))
    new = []
    for each in sorted(seen, key=lambda each: each.pose.position[2]):
        is_sure = bool(each.name in wanted or each.known.spec.kind or not each.known.spec.plain)
        is_new = not any(_collide(each, other) for other in station.objects)
        down = -each.pose.rotation[2]  # One that seems to lean is more likely a wrong pose.
        is_sure &= bool(resting_face(each.known, down)[0] @ down > _FLAT)
        if is_sure and is_new and look.sinking(station, each) < look.SUNK:
            new.append(look.settled(station, with_tilt_in_doubt(each), station.objects))
            station.world.found(new[-1])
            station.note(f"finds the {each.name} from the {arm.name} wrist")
    if new:
        space.look_around(station, [arm.name], {arm.name: picture})
    return new


def _collide(one: Estimate, other: Estimate) -> bool:
    """Says whether two estimates claim the same space, and so cannot both be right."""
    return overlap(one, other) or look.is_same(one, other, min(one.known.size) / 2)


def behind_things(station: Station) -> Iterator[ArmModel]:
    """Looks from a wrist at each part of the table that is in reach and has not been seen bare,
    the nearest first. It yields the arm at each look, and the caller parks the arms at the end."""
    done: set[tuple[int, ...]] = set()
    for _ in range(_MAX_SEARCHED):
        points = station.world.occupancy.unseen_table()
        shoulders = np.array([arm.kinematics.shoulder for arm in station.arms.values()])
        distances = np.linalg.norm((points[:, None] - shoulders)[..., :2], axis=2)
        is_near = distances.min(axis=1, initial=np.inf) < _SEARCH_RADIUS
        points, distances = points[is_near], distances[is_near]
        tiles = [tuple(tile) for tile in np.floor(points[:, :2] / _TILE).astype(int).tolist()]
        worthy = [
            t for t, count in Counter(tiles).items() if count >= _HIDING_PLACE and t not in done
        ]
        if not worthy:
            return
        is_in = {tile: np.array([tile == other for other in tiles]) for tile in worthy}
        done.add(tile := min(worthy, key=lambda tile: distances[is_in[tile]].min(axis=1).mean()))
        arm = list(station.arms.values())[distances[is_in[tile]].mean(axis=0).argmin()]
        space.park_others(station, arm)
        if space.look_at(station, arm, points[is_in[tile]][::3], []):
            yield arm


def _at_things(station: Station, is_aslant: bool) -> Iterator[ArmModel]:
    """Looks at each patch of table that an unknown thing covers, the largest first. Only a view
    from straight above shows what stands amid taller things, and only one of its long side shows
    what a stapler is. It yields as `behind_things` does."""
    for patch in sorted(station.world.occupancy.footprints(), key=len)[::-1][: _MAX_SEARCHED // 2]:
        arm = station.arms_by_nearness(spot := patch.mean(axis=0))[0]
        across = np.linalg.svd(patch - spot, full_matrices=False)[2][1] * is_aslant
        sides = _near_side_first(across, spot)
        looks = (space.from_side(station, arm, spot, side, lambda: True) for side in sides)
        if len(patch) > _HIDING_PLACE / 3 and any(looks):
            yield arm


def _near_side_first(across: Array, spot: Array) -> list[Array]:
    return sorted([across, -across], key=lambda side: side @ spot)


def _under_things(station: Station) -> Iterator[ArmModel]:
    """Looks from all sides at whatever carries a known object that stands on nothing known. It
    yields as `behind_things` does."""
    solids = [*station.world.fixed, *(thing.box for thing in station.objects)]
    raised = [t for t in station.objects if not any(bears(box, t.box) for box in solids)]
    for thing, angle in product(raised[: _MAX_SEARCHED // 4], _ALL_ROUND):
        spot = np.array([*thing.pose.position[:2], station.world.base_from_table.position[2]])
        bearing = np.array([np.cos(angle), np.sin(angle), 0])
        arm = station.arms_by_nearness(spot + bearing)[0]
        if space.from_side(station, arm, spot, bearing, lambda: True):
            yield arm
