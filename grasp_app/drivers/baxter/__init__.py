"""Drives a Baxter through ROS, by way of a bridge that runs in the ROS workstation's Python."""
