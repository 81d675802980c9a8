"""Starts the bridge. It runs under the ROS workstation's Python, 3.8 or later."""

from importlib import import_module

if __name__ == "__main__":
    import_module("bridge.server").serve()
