"""A Robot that tells its listeners what it is commanded and what it measures."""

from collections.abc import Collection

from grasp_app.geometry import Array
from grasp_app.record.events import Listener, Message
from grasp_app.robot.interfaces import ArmState, Clock, Robot
from grasp_app.settings.robot import Arm

_STATE_INTERVAL = 0.0195  # s: every second tick, which is ample for plots and replay.


class RecordingRobot:
    """It sits beneath the calibration, so joint angles are as the robot takes and reports them."""

    def __init__(self, robot: Robot, clock: Clock, arms: Collection[Arm], emit: Listener) -> None:
        self._robot, self._clock, self._arms, self._emit = robot, clock, arms, emit
        self._noted_at = -float("inf")

    def state(self, arm: Arm) -> ArmState:
        if (now := self._clock.now()) - self._noted_at > _STATE_INTERVAL:
            self._noted_at = now
            self._emit(
                Message(
                    now,
                    "joint_states",
                    {side: _plain(self._robot.state(side)) for side in self._arms},
                )
            )
        return self._robot.state(arm)

    def command(self, arm: Arm, joints: Array) -> None:
        self._robot.command(arm, joints)
        self._emit(
            Message(
                self._clock.now(),
                "commands",
                {"arm": arm, "joints": joints.tolist(), "opening": None, "squeeze": None},
            )
        )

    def set_gripper(self, arm: Arm, opening: float, squeeze: float = 1.0) -> None:
        self._robot.set_gripper(arm, opening, squeeze)
        told = {"arm": arm, "joints": [], "opening": opening, "squeeze": squeeze}
        self._emit(Message(self._clock.now(), "commands", told))


def _plain(state: ArmState) -> dict[str, object]:
    return {
        "joints": state.joints.round(5).tolist(),
        "force": state.force.round(2).tolist(),
        "opening": round(state.opening, 4),
        "gripping": state.gripping,
    }
