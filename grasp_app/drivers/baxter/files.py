"""The files that go to the ROS workstation."""

import shutil
from pathlib import Path

FOLDER = Path(__file__).parent


def copy_bridge(target: Path) -> None:
    for folder in ("bridge", "launch"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(FOLDER / folder, target / folder, ignore=ignored, dirs_exist_ok=True)
    shutil.copy(FOLDER / "run_bridge.py", target)
