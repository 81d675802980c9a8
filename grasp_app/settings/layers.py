"""Loads the settings: the files in `config/`, then the robot's file, then the user's own."""

from pathlib import Path
from typing import Any, Literal

from grasp_app.drivers.settings import DriverSections
from grasp_app.errors import InputError, unknown_name
from grasp_app.files.documents import read_yaml, validate
from grasp_app.files.folders import CONFIG
from grasp_app.settings.motion import MotionSettings
from grasp_app.settings.robot import RobotSettings
from grasp_app.settings.simulation import SimulationSettings
from grasp_app.settings.tasks import TaskSettings
from grasp_app.settings.workcell import CalibrationSettings, Workcell


class Settings(DriverSections):
    format_version: Literal[1] = 1
    robot: RobotSettings
    motion: MotionSettings
    workcell: Workcell
    tasks: TaskSettings
    calibration: CalibrationSettings
    simulation: SimulationSettings

    def overlaid(self, changes: dict[str, Any], source: Path | str = "settings") -> "Settings":
        """Gives a copy with some keys changed. `source` names the changes in an error."""
        return validate(Settings, _merged(self.model_dump(), changes), source)


def load_settings(
    user_file: Path | None = None, robot: str | None = None, usual: str | None = None
) -> Settings:
    """`robot` is a shipped robot's name or a robot's file, and overrides `robot.model`. `usual` is
    the robot to take if neither names one."""
    defaults, own = _defaults(), read_layer(user_file) if user_file else {}
    named = own["robot"].get("model") if isinstance(own.get("robot"), dict) else None
    model = str(robot or named or usual or defaults["robot"]["model"])
    file = _robot_file(model)
    chosen = {"robot": {"model": file.stem if file.parent.parent == CONFIG else str(file)}}
    settings = validate(Settings, _merged(_merged(defaults, read_layer(file)), chosen), file)
    return settings.overlaid(_merged(own, chosen), user_file) if user_file else settings


def stored_settings(stored: dict[str, Any], source: Path | str) -> Settings:
    """Gives the settings that a record holds. Keys that are newer than the record take defaults.

    A record from 0.2.0 does not describe its robot, which is the default one.
    """
    is_described = "urdf" in stored["robot"]
    beneath = _defaults() if is_described else load_settings().model_dump()
    beneath["simulation"]["seed"]["joint_noise"] = 0  # Its readings had none, unless it says so.
    return validate(Settings, _merged(beneath, stored), source)


def read_layer(file: Path) -> dict[str, Any]:
    """Reads a file of settings, and makes the paths in its `robot` section absolute."""

    def absolute(path: object) -> object:
        is_path = isinstance(path, str) and "://" not in path
        return str((file.parent / Path(str(path)).expanduser()).resolve()) if is_path else path

    layer = read_yaml(file)
    if isinstance(robot := layer.get("robot"), dict):
        if "urdf" in robot:
            robot["urdf"] = absolute(robot["urdf"])
        if _is_file_name(str(robot.get("model"))):
            robot["model"] = absolute(robot["model"])
        if isinstance(packages := robot.get("packages"), dict):
            robot["packages"] = {name: absolute(folder) for name, folder in packages.items()}
    return layer


def _is_file_name(model: str) -> bool:
    return Path(model).suffix.lower() in (".yaml", ".yml")


def _robot_file(model: str) -> Path:
    if _is_file_name(model):
        return Path(model).expanduser().resolve()
    shipped = {file.stem: file for file in (CONFIG / "robots").glob("*.yaml")}
    if model.lower() not in shipped:
        raise InputError(f"{unknown_name('robot', model, shipped)} Or give a robot's FILE.yaml.")
    return shipped[model.lower()]


def _defaults() -> dict[str, Any]:
    return {k: v for file in sorted(CONFIG.glob("*.yaml")) for k, v in read_yaml(file).items()}


def _merged(base: Any, over: Any) -> Any:
    # An emptied section reads as None.
    if isinstance(base, dict) and isinstance(over, dict | None):
        return base | {key: _merged(base.get(key), value) for key, value in (over or {}).items()}
    return over
