"""Chooses grasps, placements and viewpoints, and the order in which things are moved."""
