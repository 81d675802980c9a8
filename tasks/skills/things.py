"""Measures things that the robot was never taught, so that it can pick them like any object."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.perception import shape
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.free_space import Silhouettes
from grasp_app.robot.model import ArmModel
from tasks.skills import space
from tasks.station import Station

NOT_MEASURED = Reason.UNREACHABLE, Reason.NOT_DETECTED
"""A measurement that fails for these reasons has left the arms free to go on."""
_BEARINGS = np.radians([90, 180, 270, 0])  # Around the thing, from the waist camera's side of it.
_SAME_BEARING = np.cos(np.radians(40))  # An earlier view from within this angle serves again.
_ASIDE = 0.08  # m. A camera that is nearer to overhead shows no side of the thing.
_AROUND = 0.08  # m about the spot, which a view must show to serve.
_TOUCHING = 0.005  # m from a known object, within which a shape is more likely its shadow.
_FEWEST_VIEWS = 3  # With fewer, the shape runs out along the lines of sight.


class Surveyor:
    """Keeps its wrist pictures, since one often shows several things. Nothing on the table may
    be moved between its measurements."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._views: list[Silhouettes] = []

    def measure(self, near: Sequence[float]) -> Estimate:
        """Looks at the thing nearest to an x and y from all sides, and adds it to the objects."""
        station, table = self._station, self._station.world.base_from_table
        spot, place = table.apply([near[0], near[1], 0]), f"({near[0]:.2f}, {near[1]:.2f})"
        with station.off_the_clock():
            views = self._views_of(spot, space.look_around(station, ["waist"])[0])
            if len(views) < _FEWEST_VIEWS:
                raise TaskError(Reason.UNREACHABLE, f"No wrist can get a view of {place}.")
            work = partial(shape.measure, views, table, near, station.world.occupancy.may_be_full)
            thing = station.compute("carve", work)
        if thing is None or any(thing.box.gap_to(o.box) < _TOUCHING for o in station.objects):
            raise TaskError(
                Reason.NOT_DETECTED,
                f"Nothing near {place} can be measured. It must stand apart, be 12 mm to 22 cm "
                "tall, and be under 20 cm across.",
            )
        station.world.found(thing)
        width, length = sorted(thing.known.size[[0, 2]] * 1000)
        station.note(
            f"measures the thing at {where(thing)}: {width:.0f} by {length:.0f} mm, and "
            f"{thing.known.size[1] * 1000:.0f} mm tall"
        )
        return thing

    def finish(self) -> None:
        """Parks the arms, and frees the space that the measured things turn out not to fill."""
        with self._station.off_the_clock():
            space.park_all(self._station)
            space.look_around(self._station)

    def _views_of(self, spot: Array, waist: Silhouettes) -> list[Silhouettes]:
        """Gives the pictures that show a spot, after taking those that are still lacking."""
        station = self._station
        self._views = [view for view in self._views if view.time > station.world.disturbed_at]
        x, y, _ = station.base_from_camera.position - spot
        arms = station.arms_by_nearness(spot)
        for angle in np.arctan2(y, x) + _BEARINGS:
            bearing = np.array([np.cos(angle), np.sin(angle), 0])
            if not any(_is_from(view, spot, bearing) for view in (waist, *self._views)):
                any(self._look(arm, spot, bearing) for arm in arms)
        return [waist, *(view for view in self._views if _shows(view, spot))]

    def _look(self, arm: ArmModel, spot: Array, bearing: Array) -> bool:
        look = partial(space.look_around, self._station, [arm.name])
        views = space.from_side(self._station, arm, spot, bearing, look)
        self._views += views or []
        return views is not None


def measure_one(station: Station, near: Sequence[float]) -> Estimate:
    """Measures the unknown thing nearest to an x and y, and parks the arms."""
    surveyor = Surveyor(station)
    try:
        thing = surveyor.measure(near)
    except TaskError as error:
        if error.reason in NOT_MEASURED:
            surveyor.finish()
        raise
    surveyor.finish()
    return thing


def where(thing: Estimate) -> str:
    return "({:.2f}, {:.2f})".format(*thing.pose.position[:2])


def _shows(view: Silhouettes, spot: Array) -> bool:
    around = spot + _AROUND * np.vstack([np.eye(3), -np.eye(3)[:2]])
    return bool(view.lens.sees(view.base_from_camera.inverse().apply(around)).all())


def _is_from(view: Silhouettes, spot: Array, bearing: Array) -> bool:
    aside = (view.base_from_camera.position - spot)[:2]
    distance = float(np.linalg.norm(aside))
    return _shows(view, spot) and aside @ bearing[:2] > max(_SAME_BEARING * distance, _ASIDE)
