"""Moves the sugar box across the table. Run it with `python pick_and_place.py [ROBOT]`."""

import sys
from pathlib import Path

import grasp_app

robot = sys.argv[1] if len(sys.argv) > 1 else "baxter"
scene = Path(__file__).with_name("scene.yaml")

with grasp_app.connect(robot=robot, backend="mujoco", scene=scene, seed=0, out="run") as station:
    sugar = next(each for each in station.look().objects if each.name == "sugar")
    station.pick(sugar)
    placed = station.place(to=(0.6, -0.15), yaw_deg=90)
    print(f"The camera finds it {placed.error * 1000:.1f} mm from its goal.")

assert station.result
print(station.result.message, f"See {station.folder / 'report.html'}")
