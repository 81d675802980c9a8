"""The workcell as obstacles."""

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, X, Y
from grasp_app.settings.workcell import Workcell

_TABLE_THICKNESS = 0.06  # m: a thick top, since nobody measures it.
_WALL = 0.008  # m: the thickness of a bin's walls.
_BEYOND_FINGERTIPS = 0.2  # m that a hand, or what it holds, may reach out of the workspace.


def fixed_obstacles(workcell: Workcell, base_from_table: Pose) -> list[Box]:
    """Gives the table, the waist camera, and then keep-out boxes, surfaces and bins' walls."""
    camera = workcell.camera
    table = np.column_stack([workcell.table.x, workcell.table.y, (0, -_TABLE_THICKNESS)])
    return [
        Box.around("table", table).moved(base_from_table),
        Box("waist camera", Pose.at(camera.position), np.array(camera.size)),
        *(Box(box.name, box.pose, np.array(box.size)) for box in workcell.keep_out),
        *(surface_box(name, workcell) for name in workcell.surfaces),
        *(
            wall
            for name in workcell.bins
            for wall in _walls(bin_interior(name, workcell, base_from_table))
        ),
    ]


def surface_box(name: str, workcell: Workcell) -> Box:
    return Box(name, workcell.surfaces[name].pose, np.array(workcell.surfaces[name].size))


def bin_interior(name: str, workcell: Workcell, base_from_table: Pose) -> Box:
    spec = workcell.bins[name]
    pose = Pose.at((*spec.xy, spec.size[2] / 2), (0, 0, np.radians(spec.yaw_deg)))
    return Box(name, base_from_table @ pose, np.array(spec.size))


def _walls(interior: Box) -> list[Box]:
    return [
        Box(
            interior.name,
            interior.pose @ Pose.at(side * (interior.size + _WALL) / 2),
            np.where(side, _WALL, interior.size),
        )
        for side in (X, -X, Y, -Y)
    ]


def occupiable_space(workcell: Workcell, base_from_table: Pose) -> Box:
    """Gives the space over the table in which an arm could meet something that stands there."""
    table, space = _used_area(workcell), workcell.workspace
    reach = np.array([space.x, space.y]) + np.array([-_BEYOND_FINGERTIPS, _BEYOND_FINGERTIPS])
    ends = np.vstack([np.clip(table, reach[:, :1], reach[:, 1:]), (0, workcell.tallest_thing)])
    return Box.around("space over the table", ends.T).moved(base_from_table)


def over_table(name: str, workcell: Workcell, base_from_table: Pose, height: float) -> Box:
    """Gives the space from the table's top up to a height."""
    corners = np.column_stack([*_used_area(workcell), (0, height)])
    return Box.around(name, corners).moved(base_from_table)


def _used_area(workcell: Workcell) -> Array:
    """Gives the x and y ranges of the part of the table on which things may stand."""
    table = workcell.table
    nearest = table.x[0] if table.bare_to is None else np.clip(table.bare_to, *table.x)
    return np.array([(nearest, table.x[1]), table.y])
