"""The workcell as obstacles."""

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Pose, X, Y
from grasp_app.settings import Workcell

_TABLE_THICKNESS = 0.06
_WALL = 0.008
_BEYOND_FINGERTIPS = 0.2  # m that a hand, or what it holds, may reach out of the workspace.


def fixed_obstacles(workcell: Workcell, base_from_table: Pose) -> list[Box]:
    """The table, the waist camera, then the keep-out boxes and the walls of bins."""
    camera = workcell.camera
    return [
        over_table("table", workcell, base_from_table, -_TABLE_THICKNESS),
        Box("waist camera", Pose.at(camera.position), np.array(camera.size)),
        *(Box(box.name, box.pose, np.array(box.size)) for box in workcell.keep_out),
        *(
            wall
            for name in workcell.bins
            for wall in _walls(bin_interior(name, workcell, base_from_table))
        ),
    ]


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
    """Where things may stand that an arm could meet: over the table, in or near the workspace."""
    table, space = np.array([workcell.table.x, workcell.table.y]), workcell.workspace
    reach = np.array([space.x, space.y]) + np.array([-_BEYOND_FINGERTIPS, _BEYOND_FINGERTIPS])
    ends = np.vstack([np.clip(table, reach[:, :1], reach[:, 1:]), (0, workcell.tallest_thing)])
    return Box.around("space over the table", ends.T).moved(base_from_table)


def over_table(name: str, workcell: Workcell, base_from_table: Pose, height: float) -> Box:
    """The space from the table's top up to a height, or down to a negative one."""
    corners = np.column_stack([workcell.table.x, workcell.table.y, (0, height)])
    return Box.around(name, corners).moved(base_from_table)
