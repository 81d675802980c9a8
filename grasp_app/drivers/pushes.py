"""Finds the frame and the sign in which a robot reports forces, from an operator's pushes."""

import numpy as np

from grasp_app.drivers.bridged import BridgedRobot
from grasp_app.drivers.interface import Operator
from grasp_app.errors import InputError
from grasp_app.geometry import X, Y, Z, unit
from grasp_app.settings.values import ForceFrame

_PUSHES = (Z, "up"), (X, "away from the robot's base"), (Y, "to the robot's left")
_MIN_PUSH = 6.0  # N: more than the force drifts by.
_MIN_AGREEMENT = 0.7  # The mean cosine between the pushes and what was felt. A wrong frame has 0.4.


def measure_force_frame(robot: BridgedRobot, operator: Operator) -> ForceFrame:
    """With the hand pointing down, it takes pushes along all three axes to tell frames apart."""
    arm = next(iter(robot.arms))
    merit = dict.fromkeys(robot.force_readings(arm), 0.0)
    for direction, words in _PUSHES:
        resting = robot.force_readings(arm)
        operator.ask(
            f"Push the {arm} hand {words} with about 1 kg, clear of its buttons, and press Enter:"
        )
        pushes = {frame: f - resting[frame] for frame, f in robot.force_readings(arm).items()}
        operator.ask("Let go, and press Enter:")
        if np.linalg.norm(pushes["base"]) < _MIN_PUSH:
            raise InputError("The robot felt no push. Enable it, and keep pushing until Enter.")
        for frame, push in pushes.items():
            merit[frame] += float(unit(push) @ direction) / len(_PUSHES)
    if merit[best := max(merit, key=merit.__getitem__)] < _MIN_AGREEMENT:
        raise InputError("The robot felt the pushes in no direction that fits. Try again.")
    return best


def check_force_frame(
    robot: BridgedRobot, operator: Operator, key: str, given: ForceFrame | None
) -> str:
    """Offers to test the frame that is `given` under the setting `key`."""
    if not operator.agrees("Test the force sensing, by pushing a hand three times?"):
        return "not tested"
    if given not in (None, found := measure_force_frame(robot, operator)):
        raise InputError(f"The robot would feel pushes the wrong way. Set `{key}: {found}`.")
    return f"`{key}` is {found}"
