"""The calibration's motions and pictures. It uses only the Robot and Cameras interfaces."""

import logging
from dataclasses import replace

import numpy as np

from calibration.board import Board
from calibration.samples import Sample
from calibration.viewpoints import candidate_views, most_varied
from grasp_app.errors import REFUSALS, Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.motion.arms import ArmModel
from grasp_app.motion.cell import Cell
from grasp_app.motion.collisions import Surroundings
from grasp_app.motion.workcell import over_table
from grasp_app.robot.interfaces import CameraName, Cameras
from grasp_app.settings import ARMS

log = logging.getLogger(__name__)

_WAIST_PICTURES = 4
_STILLNESS = 0.001  # Radians between the readings before and after a picture.
_CANDIDATES = 120
_MAX_BOARD_HEIGHT = 0.1


class Photographer:
    def __init__(self, cell: Cell, cameras: Cameras, board: Board) -> None:
        self._cell, self._cameras, self._board = cell, cameras, board
        self._settings = cell.settings.calibration
        self._kept_clear = over_table(
            "space near the table",
            cell.settings.workcell,
            cell.base_from_table,
            self._settings.clearance,
        )

    def collect(self) -> list[Sample]:
        """The board from the waist, then from many poses of each arm."""
        samples = [self.take("waist", f"waist-{number}") for number in range(_WAIST_PICTURES)]
        base_from_board = self.locate(
            samples[0], self._cell.settings.workcell.camera.base_from_camera
        )
        for arm in self._cell.arms.values():
            route = most_varied(
                self.views(arm, base_from_board), self._cell.joints(arm), self._settings.views
            )
            lowest = route[int(arm.kinematics.tips(np.array(route))[:, 2, 3].argmin())]
            for number, joints in enumerate(route):
                log.debug("%s arm: view %d of %d", arm.name, number + 1, len(route))
                if self.visit(arm, joints, slowly=True):
                    samples.append(self.take(arm.name, f"{arm.name}-{number:02}"))
                    if joints is lowest:  # The waist camera sees the hand best here.
                        samples.append(self.take("waist", f"robot-{arm.name}"))
            self.park(arm, slowly=True)
        return samples

    def take(self, camera: CameraName, name: str) -> Sample:
        """Once the arms are still, and only if they stayed so."""
        for _ in range(5):
            self._cell.executor.wait(self._settings.pause)
            before, asked = self._joints(), self._cell.clock.now()
            self._cell.executor.wait(0.1)  # So that even the newest frame is from after `before`.
            frame = self._cameras.capture(camera)
            if frame.time >= asked and np.abs(self._joints() - before).max() < _STILLNESS:
                return Sample(
                    name, camera, frame, dict(zip(ARMS, (before + self._joints()) / 2, strict=True))
                )
        raise TaskError(
            Reason.TIMEOUT,
            f"The arms do not keep still, or the {camera} camera's pictures are old.",
        )

    def locate(self, waist: Sample, base_from_camera: Pose) -> Pose:
        """`base_from_board`."""
        board = self._board
        if not (corners := board.find(waist.frame.image)):
            raise TaskError(
                Reason.NOT_DETECTED,
                f"The waist camera shows no {board.columns}x{board.rows} board. Lay it flat in the "
                "middle of the view, and check that --board counts its inner corners.",
            )
        pose = board.pose(corners, waist.frame.intrinsics)
        # The table, not the declared square, gives the distance: the square is yet to be checked.
        eye, seen = (
            self._cell.base_from_table.inverse() @ p
            for p in (base_from_camera, base_from_camera @ pose)
        )
        drop = eye.position[2] - seen.position[2]
        if drop < _MAX_BOARD_HEIGHT or seen.rotation[2, 2] > -np.cos(np.radians(15)):
            raise TaskError(
                Reason.BAD_CALIBRATION,
                "The board does not appear to lie flat on the table. Lay it flat, and check "
                "`workcell.camera`.",
            )
        return base_from_camera @ Pose(pose.rotation, pose.position * eye.position[2] / drop)

    def views(self, arm: ArmModel, base_from_board: Pose, count: int = _CANDIDATES) -> Array:
        lens = self._cameras.capture(arm.name).intrinsics
        views = candidate_views(self._around(arm), self._board, base_from_board, lens, count)
        if len(views) < min(count, self._settings.views) / 2:
            raise TaskError(
                Reason.UNREACHABLE,
                f"The {arm.name} wrist camera can hardly see the board. Lay it nearer the middle.",
            )
        return views

    def visit(self, arm: ArmModel, joints: Array, slowly: bool) -> bool:
        try:
            self._cell.travel(self._around(arm, slowly), joints)
        except TaskError as error:
            if error.reason not in REFUSALS:
                raise
            log.info("Skipping a view: %s", error)
            return False
        return True

    def park(self, arm: ArmModel, slowly: bool) -> None:
        self._cell.travel(self._around(arm, slowly), arm.ready)

    def _around(self, arm: ArmModel, slowly: bool = False) -> Surroundings:
        around = self._cell.surroundings(arm, [self._kept_clear], self._cell.clock.now())
        slow = around.settings.slowed(tool_speed=self._settings.tool_speed, joint_speed_ratio=0.25)
        return replace(around, settings=slow) if slowly else around

    def _joints(self) -> Array:
        return np.array([self._cell.robot.state(arm).joints for arm in ARMS])
