"""Photographs an unknown thing from all round, so that a model of it can be built."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, unit
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.free_space import Silhouettes
from grasp_app.record.events import Observation
from grasp_app.robot.interfaces import CameraName
from grasp_app.robot.model import ArmModel
from tasks.session import Session
from tasks.skills import space

_BEARINGS = 12  # Round the thing. A cylinder's model is then at most 4% too wide.
_STEEP = np.radians(70)  # Above the table. From higher up, a picture hardly tells the height.
_FEWEST = 5  # Pictures. With fewer, too much of the shape is a guess.
_SMALLEST = 100  # Pixels of the fixed camera's wide view. A smaller blob is a speck or a shadow.
_ROBOT_SLACK = 0.008  # m by which the robot may be drawn in the wrong place.


@dataclass(frozen=True, eq=False)
class Shot:
    frame: Frame
    silhouettes: Silhouettes
    robot: list[Box]
    """The parts of the robot that may show in it, in the base frame."""


def scan(station: Session, near: Sequence[float] | None) -> tuple[Estimate, list[Shot]]:
    """Measures the thing nearest to an x and y, or the only one, and then photographs it."""
    station.look()
    thing = station.measure(near or _only_thing(station))
    shots = [_shot(station, "waist", thing, station.body())]
    with station.off_the_clock():
        shots += _from_wrists(station, thing)
        space.park_all(station)
    if len(shots) < _FEWEST:
        raise TaskError(
            Reason.UNREACHABLE, "The wrists cannot get round the thing. Put it nearer the robot."
        )
    return thing, shots


def _only_thing(station: Session) -> list[float]:
    (view,) = space.look_around(station, ["waist"])
    _, _, sizes, centres = cv2.connectedComponentsWithStats(view.thing.view("u1"))
    pixels = centres[1:][sizes[1:, cv2.CC_STAT_AREA] >= _SMALLEST]
    if not len(pixels):
        raise TaskError(Reason.NOT_DETECTED, "No unknown thing stands on the table.")
    depths = view.table_depth[tuple(pixels.round().astype(int).T[::-1])]
    spots = view.base_from_camera.apply(view.lens.rays(pixels) * depths[:, None])[:, :2].tolist()
    if len(spots) > 1:
        places = " or ".join(f"{x:.2f},{y:.2f}" for x, y in spots)
        raise TaskError(Reason.NOT_DETECTED, f"Say which thing is meant, with --near {places}.")
    return list(spots[0])


def _from_wrists(station: Session, thing: Estimate) -> Iterator[Shot]:
    spot = thing.pose.position * (1, 1, 0) + (0, 0, station.world.base_from_table.position[2])
    x, y, _ = station.base_from_camera.position - spot
    angles = np.arctan2(y, x) + 2 * np.pi * np.arange(_BEARINGS) / _BEARINGS
    waiting = list(np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
    for arm in sorted(
        station.arms.values(), key=lambda arm: np.linalg.norm(arm.kinematics.shoulder - spot)
    ):
        shots = [_from_side(station, arm, thing, spot, bearing) for bearing in waiting]
        waiting = [
            bearing for bearing, shot in zip(waiting, shots, strict=True) if not _is_low(shot, spot)
        ]
        yield from filter(None, shots)


def _is_low(shot: Shot | None, spot: Array) -> bool:
    """Says whether a picture shows the thing's side. If not, another arm may get lower."""
    return bool(
        shot and unit(shot.silhouettes.base_from_camera.position - spot)[2] < np.sin(_STEEP)
    )


def _from_side(
    station: Session, arm: ArmModel, thing: Estimate, spot: Array, bearing: Array
) -> Shot | None:
    def shoot() -> Shot:
        return _shot(station, arm.name, thing, station.fingers(arm) + station.body(without=arm))

    return space.from_side(station, arm, spot, bearing, shoot)


def _shot(station: Session, camera: CameraName, thing: Estimate, robot: list[Box]) -> Shot:
    frame = station.picture(camera)
    station.emit(Observation(station.now(), camera, frame, []))
    silhouettes = space.silhouettes(station, camera, frame, without=thing.known)
    return Shot(frame, silhouettes, [box.grown(_ROBOT_SLACK) for box in robot])
