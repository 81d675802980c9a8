"""Plans with moveit_commander. It never executes: the application gates and streams the plan."""

from __future__ import annotations

import inspect
import time
from itertools import count
from typing import Any

from . import ARMS, JOINTS, RefusalError
from .topics import stamped_pose

_PREFIX = "grasp_app_"  # Starts the names of our collision objects. Others' are left alone.
_PLANNING_TIME = 3.0  # s that MoveIt may search for one path.
_SCENE_TIMEOUT = 10.0  # s to wait for MoveIt to confirm the obstacles.
_RESEND_PERIOD = 0.5  # s between repeats of a scene update, which may be lost.


class MoveIt:
    def __init__(self) -> None:
        self._updates, self._stamp = count(), int(time.time())
        self._confirmed_scene: object = None

    def check_moveit(self) -> None:
        fix = "or set `baxter.planner: built_in`."
        try:
            import moveit_commander
        except ImportError as error:
            raise RefusalError(f"moveit_commander is missing. Install MoveIt, {fix}") from error
        moveit_commander.roscpp_initialize(["grasp_app", "joint_states:=/robot/joint_states"])
        try:
            self._groups = {arm: moveit_commander.MoveGroupCommander(f"{arm}_arm") for arm in ARMS}
        except RuntimeError as error:
            raise RefusalError(
                f"MoveIt's move_group does not answer ({error}). Start workstation.launch, {fix}"
            ) from error
        self._links = moveit_commander.RobotCommander().get_link_names()
        self._scene = moveit_commander.PlanningSceneInterface()
        for arm, group in self._groups.items():
            # A goal in `base` would need a TF to `world`, without which every line fails.
            group.set_pose_reference_frame(f"{arm}_hand")
            group.set_end_effector_link(f"{arm}_hand")
            group.set_planning_time(_PLANNING_TIME)

    def plan(self, arm: str, goal: list[float], **scene: Any) -> list[list[float]] | None:
        """Gives the joint angles of each waypoint of a path to `goal`, or None if none is found."""
        group = self._prepare(arm, **scene)
        group.set_joint_value_target(dict(zip(_names(arm), goal)))
        found, trajectory, *_ = group.plan()
        return (_rows(arm, trajectory) or None) if found else None

    def line(self, arm: str, hand: dict[str, Any], step: float, **scene: Any) -> dict[str, Any]:
        """Plans a straight line to a `hand` pose in the hand's own frame at the start, and gives
        the path and the share achieved.

        Arguments go by keyword: from MoveIt 1.1.15 the third is no longer the jump threshold, and a
        zero there turns collision checking off.
        """
        compute = self._prepare(arm, **scene).compute_cartesian_path
        takes_threshold = "jump_threshold" in inspect.signature(compute).parameters
        trajectory, fraction = compute(
            waypoints=[stamped_pose(f"{arm}_hand", hand).pose],
            eef_step=step,
            avoid_collisions=True,
            **({"jump_threshold": 0.0} if takes_threshold else {}),
        )
        return {"path": _rows(arm, trajectory), "fraction": fraction}

    def _prepare(
        self, arm: str, start: list[float], boxes: list[dict[str, Any]], held: dict[str, Any] | None
    ) -> Any:
        from moveit_msgs.msg import RobotState

        if self._confirmed_scene != (arm, boxes, held):
            self._confirmed_scene = None
            self._update_scene(arm, boxes, held)
            self._confirmed_scene = arm, boxes, held
        state = RobotState()
        state.is_diff = True  # Or the attached object is forgotten.
        state.joint_state.name, state.joint_state.position = _names(arm), start
        self._groups[arm].set_start_state(state)
        return self._groups[arm]

    def _update_scene(
        self, arm: str, boxes: list[dict[str, Any]], held: dict[str, Any] | None
    ) -> None:
        """Replaces our obstacles and the held object in MoveIt's planning scene.

        Updates may be lost or late, so each gets fresh names, which MoveIt's own list confirms.
        """
        scene, prefix = self._scene, f"{_PREFIX}{self._stamp}_{next(self._updates)}_"
        world = {f"{prefix}{index}": box for index, box in enumerate(boxes)}
        attached = {f"{prefix}held": held} if held else {}
        hand = (f"{arm}_hand", f"{arm}_wrist", f"{arm}_gripper", f"{arm[0]}_gripper")
        touching = [link for link in self._links if link.startswith(hand)]
        deadline, resend_at = time.monotonic() + _SCENE_TIMEOUT, 0.0
        while time.monotonic() < deadline:
            in_hand = {n for n in scene.get_attached_objects() if n.startswith(_PREFIX)}
            in_world = {n for n in scene.get_known_object_names() if n.startswith(_PREFIX)}
            if (in_world, in_hand) == (set(world), set(attached)):
                return
            if time.monotonic() > resend_at:
                for name in in_hand - set(attached):
                    scene.remove_attached_object(name=name)
                for name in (in_world - set(world)) | (in_hand - set(attached)):
                    scene.remove_world_object(name)  # What is detached drops into the world.
                for name in set(world) - in_world:
                    scene.add_box(name, stamped_pose("base", world[name]), world[name]["size"])
                for name in set(attached) - in_hand:
                    pose = stamped_pose(hand[0], attached[name])
                    scene.attach_box(hand[0], name, pose, attached[name]["size"], touching)
                resend_at = time.monotonic() + _RESEND_PERIOD
            time.sleep(0.02)
        raise RefusalError("MoveIt does not confirm the obstacles. Restart move_group.")


def _names(arm: str) -> list[str]:
    return [f"{arm}_{joint}" for joint in JOINTS]


def _rows(arm: str, trajectory: Any) -> list[list[float]]:
    names, points = trajectory.joint_trajectory.joint_names, trajectory.joint_trajectory.points
    return [[point.positions[names.index(name)] for name in _names(arm)] for point in points]
