"""The calibration's motions and pictures. It uses only the Robot and Cameras interfaces."""

import logging
from dataclasses import replace

import numpy as np

from calibration.board import Board
from calibration.samples import Sample
from calibration.viewpoints import candidate_views, most_varied
from grasp_app.cameras.frames import Frame
from grasp_app.errors import REFUSALS, Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.interfaces import CameraName, Cameras
from grasp_app.robot.model import ArmModel
from grasp_app.settings.robot import Arm
from grasp_app.world.workcell import over_table

log = logging.getLogger(__name__)

_WAIST_PICTURES = 2  # At the start and after each arm: a camera or board that moved shows in them.
_READINGS = 8  # Of the joints, one each tick. Their mean has a third of the encoders' noise.
_STILLNESS = 0.0015  # rad between the mean readings before and after a picture.
_MAX_LATENCY = 1.0  # s for which a picture may be on its way.
_CANDIDATES = 120  # Views from which the most varied are chosen.
_MAX_BOARD_HEIGHT = 0.1  # m. A board that seems to lie this near the camera's height is not flat.


class Photographer:
    def __init__(self, controller: MotionController, cameras: Cameras, board: Board) -> None:
        self._controller, self._cameras, self._board = controller, cameras, board
        self._settings = controller.settings.calibration
        self._kept_clear = over_table(
            "space near the table",
            controller.settings.workcell,
            controller.world.base_from_table,
            self._settings.clearance,
        )

    def collect(self) -> list[Sample]:
        """Photographs the board from the waist, from many poses of each arm, and again."""
        samples = self._from_the_waist("first")
        base_from_board = self.locate(
            samples[0], self._controller.settings.workcell.camera.base_from_camera
        )
        for arm in self._controller.arms.values():
            route = most_varied(
                arm.kinematics,
                self.views(arm, base_from_board),
                self._controller.joints(arm),
                self._settings.views,
            )
            lowest = route[int(arm.kinematics.tips(np.array(route))[:, 2, 3].argmin())]
            for number, joints in enumerate(route):
                log.debug("%s arm: view %d of %d", arm.name, number + 1, len(route))
                if self.visit(arm, joints, slowly=True):
                    samples.append(self.take(arm.name, f"{arm.name}-{number:02}"))
                    if joints is lowest:  # The waist camera sees the hand best here.
                        samples.append(self.take("waist", f"robot-{arm.name}"))
            self.park(arm, slowly=True)
            samples += self._from_the_waist(f"after-{arm.name}")
        return samples

    def take(self, camera: CameraName, name: str) -> Sample:
        """Takes a picture once the arms are still, and keeps it only if they stayed so."""
        for _ in range(5):
            self._controller.executor.wait(self._settings.pause)
            before, frame, after = self._joints(), self._fresh_frame(camera), self._joints()
            if frame and all(np.abs(after[a] - before[a]).max() < _STILLNESS for a in before):
                return Sample(name, camera, frame, {a: (before[a] + after[a]) / 2 for a in before})
        raise TaskError(
            Reason.TIMEOUT,
            f"The arms do not keep still, or the {camera} camera's pictures are old.",
        )

    def locate(self, waist: Sample, base_from_camera: Pose) -> Pose:
        """Gives `base_from_board`, from the waist camera's picture."""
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
            self._controller.world.base_from_table.inverse() @ p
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
        views = candidate_views(self._scene(arm), self._board, base_from_board, lens, count)
        if len(views) < min(count, self._settings.views) / 2:
            raise TaskError(
                Reason.UNREACHABLE,
                f"The {arm.name} wrist camera can hardly see the board. Lay it nearer the middle.",
            )
        return views

    def visit(self, arm: ArmModel, joints: Array, slowly: bool) -> bool:
        try:
            self._controller.travel(self._scene(arm, slowly), joints)
        except TaskError as error:
            if error.reason not in REFUSALS:
                raise
            log.info("Skipping a view: %s", error)
            return False
        return True

    def park(self, arm: ArmModel, slowly: bool) -> None:
        self._controller.travel(self._scene(arm, slowly), arm.ready)

    def _scene(self, arm: ArmModel, slowly: bool = False) -> PlanningScene:
        self._controller.world.declare_clear(self._controller.clock.now())
        scene = self._controller.scene(arm).adding(self._kept_clear)
        slow = scene.settings.slowed(tool_speed=self._settings.tool_speed, joint_speed_ratio=0.25)
        return replace(scene, settings=slow) if slowly else scene

    def _from_the_waist(self, when: str) -> list[Sample]:
        return [self.take("waist", f"waist-{when}-{number}") for number in range(_WAIST_PICTURES)]

    def _fresh_frame(self, camera: CameraName) -> Frame | None:
        """Gives the first frame that is captured after this call, or None if none arrives."""
        asked = self._controller.clock.now()
        while self._controller.clock.now() < asked + _MAX_LATENCY:
            self._controller.executor.wait(0.1)
            if (frame := self._cameras.capture(camera)).time >= asked:
                return frame
        return None

    def _joints(self) -> dict[Arm, Array]:
        """Gives the mean of several readings of each arm's joints."""
        readings: dict[Arm, list[Array]] = {arm: [] for arm in self._controller.arms}
        for _ in range(_READINGS):
            self._controller.executor.tick()
            for arm, own in readings.items():
                own.append(self._controller.readings.state(arm).joints)
        return {arm: np.mean(own, axis=0) for arm, own in readings.items()}
