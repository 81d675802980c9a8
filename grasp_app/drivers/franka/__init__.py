"""Drives a Panda or an FR3 and its hand through libfranka, with no ROS."""

PROTOCOL = 1
"""The bridge may be another installation's, on a real-time computer. It must have the same."""
