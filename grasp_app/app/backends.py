"""Which robot a command drives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, get_args

from grasp_app.errors import InputError, unknown_name
from grasp_app.files.documents import read_yaml
from grasp_app.robot.calibration import Backend, Calibration
from grasp_app.settings import Settings, load_settings
from sim.gazebo import installation
from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation
from sim.rig import Rig

_MEASURED = (("table", "height"), ("table", "x"), ("table", "y"), ("camera", "position"))


def _nobody(question: str) -> str:
    return ""


@dataclass(frozen=True)
class Lab:
    """One robot in one room."""

    settings: Settings
    backend: Backend = "mujoco"
    rig_number: int = 0
    ask: Callable[[str], str] = _nobody
    """Puts a question to the operator of a real robot."""
    unmeasured: tuple[str, ...] = tuple(".".join(keys) for keys in _MEASURED)
    """What the user's own file does not say of the workcell."""

    @classmethod
    def load(
        cls, config: Path | None, backend: str, rig: int = 0, ask: Callable[[str], str] = _nobody
    ) -> Self:
        known = next((name for name in get_args(Backend) if name == backend), None)
        if known is None:
            raise InputError(unknown_name("backend", backend, get_args(Backend)))
        settings, given = load_settings(config), read_yaml(config) if config else {}
        if known == "gazebo":
            installation.require()
        if known == "baxter":
            settings = _for_baxter(settings)
        workcell = given.get("workcell") or {}
        missing = (f"{a}.{b}" for a, b in _MEASURED if b not in (workcell.get(a) or {}))
        return cls(settings, known, rig, ask, tuple(missing))

    @property
    def is_real(self) -> bool:
        return self.backend == "baxter"

    @property
    def rig(self) -> Rig:
        return Rig.draw(self.rig_number, self.settings)

    def simulate(self, world: World) -> Simulation:
        assert not self.is_real
        if self.backend == "gazebo":
            from sim.gazebo.simulation import GazeboSimulation  # trimesh is slow to import.

            return GazeboSimulation(world)
        return Simulation(world)

    def agrees(self, question: str) -> bool:
        """Nobody can be hurt in a simulation, so its operator always does."""
        return not self.is_real or self.ask(f"{question} Type yes:").strip().lower() == "yes"

    def refuse_unmeasured(self) -> None:
        if self.is_real and self.unmeasured:
            raise InputError(
                "A real robot needs your own workcell. Measure it, and give a file with --config "
                f"that has `workcell.{'`, `workcell.'.join(self.unmeasured)}`."
            )

    def refuse_foreign(self, calibration: Calibration) -> None:
        """All that can be checked before connecting."""
        lens = None if self.is_real else self.rig.cameras["waist"].reported_lens
        calibration.refuse_unless_for(self.backend, lens)
        if self.is_real and calibration.robot != self.settings.baxter.serial:
            raise InputError(
                f"The calibration is for {calibration.robot or 'no robot in particular'}, not "
                f"{self.settings.baxter.serial}. Run `calibrate`, or `calibrate check` on an "
                "imported one."
            )


def _for_baxter(settings: Settings) -> Settings:
    baxter = settings.baxter
    if not (baxter.master and baxter.serial):
        raise InputError(
            "Say which robot: give a file with --config that has `baxter.master` and "
            "`baxter.serial`. See docs/baxter.md."
        )
    slow = settings.motion.slowed(
        tool_speed=baxter.tool_speed, joint_speed_ratio=baxter.joint_speed_ratio
    )
    return settings.model_copy(update={"motion": slow})
