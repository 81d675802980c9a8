import signal

import pytest

from grasp_app.errors import is_interrupt
from grasp_app.geometry import Pose
from grasp_app.motion.arms import arm_models


def test_ctrl_c_is_known_when_it_lands_in_compiled_code(settings):
    arm, far = arm_models(settings.robot)["left"], Pose.at((3, 0, 0))
    arm.kinematics.inverse(far, arm.ready)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises((KeyboardInterrupt, SystemError)) as ending:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            arm.kinematics.inverse(far, arm.ready)
    signal.signal(signal.SIGALRM, before)
    assert is_interrupt(ending.value) and not is_interrupt(SystemError())
