"""Tasks are explicit state machines: a method for each state, which names the next one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from grasp_app.errors import Reason, TaskError, is_interrupt
from grasp_app.settings import ARMS
from tasks.guard import TableGuard
from tasks.station import Station

DONE = "done"
Handler = TypeVar("Handler", bound=Callable[[Any], str])


@dataclass(frozen=True)
class State:
    timeout: float
    leads_to: tuple[str, ...]
    on_error: str | None


def state(
    *leads_to: str, timeout: float, on_error: str | None = None
) -> Callable[[Handler], Handler]:
    """`on_error` is the state that follows a failure that can be made good; see `Task.RETRIED`."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["state"] = State(timeout, leads_to, on_error)
        return handler

    return mark


class Task:
    """Starts in its first state, and ends in DONE or with a reason."""

    RETRIED: ClassVar = {
        Reason.GRASP_MISSED,
        Reason.DROPPED,
        Reason.TARGET_LOST,
        Reason.MISPLACED,
        Reason.NO_PLAN,
        Reason.UNSAFE_MOTION,
    }
    """After any other failure the arm stays where it stopped, for a person to look at."""

    def __init__(self, station: Station, name: str) -> None:
        """`name` is the object to handle."""
        self.station, self.name = station, name
        self.failures: list[TaskError] = []
        self.foreseen: TaskError | None = None
        """What its plan cannot do. A dry run ends with this."""
        station.controller.executor.guard = TableGuard(station)

    def give_up_if_spent(self) -> None:
        if len(self.failures) >= self.station.controller.settings.tasks.attempts:
            raise self.failures[-1]

    @classmethod
    def states(cls) -> dict[str, State]:
        return {name: vars(m)["state"] for name, m in vars(cls).items() if hasattr(m, "state")}

    @classmethod
    def diagram(cls) -> str:
        """In Mermaid's language."""
        lines = [f"[*] --> {next(iter(cls.states()))}"]
        for name, spec in cls.states().items():
            lines += [f"{name} --> {'[*]' if after == DONE else after}" for after in spec.leads_to]
            lines += [f"{name} --> {spec.on_error}: fails"] if spec.on_error else []
        return "\n  ".join(["stateDiagram-v2", *lines])

    def run(self, stop_before: str = DONE) -> TaskError | None:
        """Gives the failure that ended it, if one did.

        Ctrl-C stops the arms, which keep their hold.
        """
        executor, name = self.station.controller.executor, next(iter(self.states()))
        try:
            while name not in (DONE, stop_before):
                name = self._visit(name)
        except TaskError as error:
            return error
        except (KeyboardInterrupt, SystemError) as error:
            if not is_interrupt(error):
                raise
            for arm in ARMS:
                executor.halt(arm)
            return TaskError(Reason.STOPPED, f"The operator stopped the task in '{name}'.")
        return None

    def _visit(self, name: str) -> str:
        station, spec = self.station, self.states()[name]
        deadline = station.now() - station.excused + spec.timeout
        station.tell("transitions", state=name)

        def watch_time() -> None:
            if station.now() - station.excused > deadline:
                raise TaskError(Reason.TIMEOUT, f"'{name}' took over {spec.timeout:g} s.")

        station.controller.executor.watchers.append(watch_time)
        try:
            after: str = getattr(self, name)()
        except TaskError as error:
            if spec.on_error is None or error.reason not in self.RETRIED:
                raise
            self.failures.append(error)
            station.note(str(error))
            return spec.on_error
        finally:
            station.controller.executor.watchers.remove(watch_time)
        if after not in spec.leads_to:
            raise ValueError(f"'{name}' led to '{after}', which its @state does not list.")
        return after
