"""Calibrates lenses, camera mounts and the robot's joints from pictures of a board."""
