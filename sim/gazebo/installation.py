"""Installs Gazebo in a conda environment of its own, and starts its worker there."""

import os
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from grasp_app.drivers.worker import Worker
from grasp_app.errors import InputError
from grasp_app.files.folders import cache_folder

PACKAGES = (
    "python=3.11", "gz-sim=10.1", "gz-transport-python", "gz-msgs-python", "gz-math-python",
    "sdformat-python", "numpy",
)  # fmt: skip
_INSTALLERS = ("micromamba", "mamba", "conda")


def _prefix() -> Path:
    return cache_folder() / "gazebo-10.1"


def _marker_file() -> Path:
    """Gives the file that is written last, to mark the installation as complete.

    A conda environment cannot be built elsewhere and then moved into place.
    """
    return _prefix() / ".complete"


def is_installed() -> bool:
    return _marker_file().is_file()


def require() -> None:
    if not is_installed():
        raise InputError("Gazebo is not installed. Run `run-robot setup --gazebo`.")


def install() -> None:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(f"{_prefix()}.lock"):
        if is_installed():
            return
        installer = next(filter(None, map(shutil.which, _INSTALLERS)), None)
        if installer is None:
            raise InputError(
                f"Installing Gazebo needs one of {', '.join(_INSTALLERS)} on the PATH."
            )
        shutil.rmtree(_prefix(), ignore_errors=True)
        where = ["-p", str(_prefix()), "--override-channels", "-c", "conda-forge"]
        if subprocess.run(
            [installer, "create", "-y", "-q", *where, *PACKAGES], stdout=2
        ).returncode:
            raise InputError(f"{installer} could not install Gazebo; its own message is above.")
        _marker_file().touch()


def start_worker(folder: Path) -> Worker:
    """Starts the worker in its own network namespace: Gazebo broadcasts on every interface."""
    require()
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(folder),  # It leaves logs there.
        "MESA_SHADER_CACHE_DIR": str(cache_folder() / "shaders"),
        "GZ_IP": "127.0.0.1",
        "OGRE2_RESOURCE_PATH": str(_prefix() / "lib/OGRE-Next"),
        "__EGL_VENDOR_LIBRARY_DIRS": "/usr/share/glvnd/egl_vendor.d",
    } | {name: value for name, value in os.environ.items() if name == "LP_NUM_THREADS"}
    python, program = _prefix() / "bin/python", Path(__file__).with_name("worker.py")
    command = ["unshare", "--map-root-user", "--net", str(python), "-I", str(program)]
    return Worker("Gazebo", command, environment)
