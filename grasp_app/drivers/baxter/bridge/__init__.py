"""The part of the Baxter driver that runs in ROS's Python. It imports none of the rest."""

PROTOCOL = 2
ARMS = ("left", "right")
JOINTS = ("s0", "s1", "e0", "e1", "w0", "w1", "w2")


class RefusalError(Exception):
    """The bridge refuses a request. The message names the cause and the fix."""
