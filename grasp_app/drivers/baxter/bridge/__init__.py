"""The half of the Baxter backend that lives beside ROS. It imports nothing of the application."""

PROTOCOL = 1
ARMS = ("left", "right")
JOINTS = ("s0", "s1", "e0", "e1", "w0", "w1", "w2")


class RefusalError(Exception):
    """Names what is wrong, and the fix."""
