import numpy as np
import pytest

from grasp_app.geometry import Pose, Z
from grasp_app.grasping.goals import DOWN, Into, OnSurface, OnTable, keeping_stance, lying_on
from grasp_app.grasping.placements import poses_for
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate


@pytest.mark.parametrize("goal", [OnTable(0.6, 0.1), Into("tray"), OnSurface("shelf")])
def test_a_can_that_is_stood_up_to_be_regrasped_is_still_to_end_lying(settings, goal):
    furniture = {
        "bins": {"tray": {"xy": [0.62, -0.27], "size": [0.28, 0.32, 0.04]}},
        "surfaces": {"shelf": {"centre": [0.78, 0.24, -0.12], "size": [0.22, 0.34, 0.12]}},
    }
    workcell = settings.overlaid({"workcell": furniture}).workcell
    floor = Pose.at(Z * workcell.table.height)
    lying, standing = (
        Estimate(find_object("soup"), floor @ lying_on(DOWN[side]), np.eye(6), 1)
        for side in ("left", "bottom")
    )
    end = poses_for(goal, lying, [], workcell, floor)[0]
    kept = keeping_stance(goal, [lying.pose, standing.pose, end])
    for pose in poses_for(kept, standing, [], workcell, floor):
        assert pose.rotation[2, 0] > np.cos(np.radians(15))  # Its mesh rests on a facet.
