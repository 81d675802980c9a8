"""Notes where everything is during a run, and draws it afterwards, so as not to slow the run."""

from collections.abc import Iterator

from grasp_app.geometry import Array
from grasp_app.robot.interfaces import TICK
from sim.mujoco.simulation import Moment, Simulation

RATE = 10  # Frames a second. Each is rendered, so more would make a video slower to write.


class Film:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._moments: list[Moment] = []
        self._note()
        simulation.observers.append(self._note)

    def _note(self) -> None:
        if round(self._simulation.now() / TICK) % round(1 / RATE / TICK) == 0:
            self._moments.append(self._simulation.moments[-1])

    def pictures(self) -> Iterator[tuple[float, Array]]:
        """Renders each recorded moment from beside the table, and yields its time and RGB image."""
        for moment in self._moments:
            yield moment.time, self._simulation.optics.spectator(self._simulation.as_it_was(moment))
