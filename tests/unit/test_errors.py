import signal

import pytest

from grasp_app.errors import is_interrupt, unknown_name
from grasp_app.geometry import Pose
from grasp_app.robot.model import robot_model


def test_ctrl_c_is_known_when_it_lands_in_compiled_code(settings):
    arm, far = robot_model(settings.robot).arms["left"], Pose.at((3, 0, 0))
    arm.kinematics.inverse(far, arm.ready)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises((KeyboardInterrupt, SystemError)) as ending:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            arm.kinematics.inverse(far, arm.ready)
    signal.signal(signal.SIGALRM, before)
    assert is_interrupt(ending.value) and not is_interrupt(SystemError())


NAMES = ("cracker", "meat", "mouse", "mug", "mustard", "soup", "stapler", "sugar", "yaw_deg")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("Suger", "sugar"), ("mgu", "mug"), ("soup can", "soup"), ("yaw", "yaw_deg")],
)
def test_a_slip_gets_the_name_that_was_meant(typed, meant):
    assert f"Did you mean '{meant}'?" in unknown_name("object", typed, NAMES)


@pytest.mark.parametrize("typed", ["shelf", "apple", "marker", "cup", "table", "banana", ""])
def test_another_word_gets_no_suggestion(typed):
    assert unknown_name("object", typed, NAMES).startswith(f"Unknown object '{typed}'. Valid: ")
