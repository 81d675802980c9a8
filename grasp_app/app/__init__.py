"""Wires the parts together, to run, calibrate, check and replay a robot."""
