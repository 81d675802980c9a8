"""Tasks are explicit state machines: a method for each state, which names the next one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from grasp_app.errors import InputError, Reason, TaskError, is_interrupt
from grasp_app.perception.estimates import Estimate
from tasks.session import Session

DONE = "done"
Handler = TypeVar("Handler", bound=Callable[[Any], str])
Standard = Callable[[Sequence[Estimate]], bool]
"""Says from the objects' final poses, in the base frame, whether a run did its job."""


@dataclass(frozen=True)
class State:
    timeout: float
    leads_to: tuple[str, ...]
    on_error: str | None


def state(
    *leads_to: str, timeout: float, on_error: str | None = None
) -> Callable[[Handler], Handler]:
    """Makes a method of a task a state, which returns the name of one of `leads_to`.

    The task fails if the state takes over `timeout` seconds on the robot's clock. After a failure
    whose reason is in `Task.RETRIED`, it goes to the state `on_error`.
    """

    def mark(handler: Handler) -> Handler:
        vars(handler)["state"] = State(timeout, leads_to, on_error)
        return handler

    return mark


def shortfall(standard: Standard, objects: Sequence[Estimate]) -> TaskError | None:
    """Gives the failure, if the objects as the robot sees them do not meet a standard."""
    unmet = "The objects did not end as its own test of success asks."
    return None if standard(objects) else TaskError(Reason.MISPLACED, unmet)


class Task:
    """A state machine that starts in its first state, and ends in DONE or with a TaskError.

    A subclass keeps its parent's states, and may add or replace some.
    """

    RETRIED: ClassVar = {
        Reason.GRASP_MISSED,
        Reason.DROPPED,
        Reason.TARGET_LOST,
        Reason.MISPLACED,
        Reason.NO_PLAN,
        Reason.UNSAFE_MOTION,
    }
    """Failures for these reasons lead to `on_error`. After any other the arm
    stays where it stopped, for a person to look at."""

    def __init__(self, station: Session, name: str) -> None:
        """`name` is that of the object to handle, which `--object` gives."""
        self.station, self.name = station, name
        self.failures: list[TaskError] = []
        self.foreseen: TaskError | None = None
        """This is what its plan cannot do. A dry run ends with it."""

    def is_success(self, objects: Sequence[Estimate]) -> bool:
        """Says whether the task has done its job, from where the objects end in the base frame.

        Override it to set your own standard. It is asked about the robot's own estimates, and in
        simulation the judge also asks it about the true poses.
        """
        return True

    def give_up_if_spent(self) -> None:
        """Raises the last failure once there have been `tasks.attempts` of them."""
        if len(self.failures) >= self.station.settings.tasks.attempts:
            raise self.failures[-1]

    @classmethod
    def states(cls) -> dict[str, State]:
        """Gives its states in order. A method that replaces one keeps that one's `@state`."""
        members = (member for base in reversed(cls.__mro__) for member in vars(base).items())
        return {name: vars(m)["state"] for name, m in members if hasattr(m, "state")}

    @classmethod
    def diagram(cls) -> str:
        """Gives its state diagram, in Mermaid's language."""
        lines = [f"[*] --> {next(iter(cls.states()))}"]
        for name, spec in cls.states().items():
            lines += [f"{name} --> {'[*]' if after == DONE else after}" for after in spec.leads_to]
            lines += [f"{name} --> {spec.on_error}: fails"] if spec.on_error else []
        return "\n  ".join(["stateDiagram-v2", *lines])

    def run(self, stop_before: str = DONE) -> TaskError | None:
        """Runs the states, and gives the failure that ended the task, if one did.

        Ctrl-C stops the arms, which keep their hold.
        """
        if not self.states():
            raise InputError(f"{type(self).__name__} has no method that is marked with @state.")
        self.station.is_scripted, name = False, next(iter(self.states()))
        try:
            while name not in (DONE, stop_before):
                name = self._visit(name)
        except TaskError as error:
            return error
        except (KeyboardInterrupt, SystemError) as error:
            if not is_interrupt(error):
                raise
            self.station.executor.halt_all()
            return TaskError(Reason.STOPPED, f"The operator stopped the task in '{name}'.")
        return shortfall(self.is_success, self.station.objects) if name == DONE else None

    def _visit(self, name: str) -> str:
        station, spec = self.station, self.states()[name]
        deadline = station.now() - station.excused + spec.timeout
        station.publish("transitions", state=name)

        def watch_time() -> None:
            if station.now() - station.excused > deadline:
                raise TaskError(Reason.TIMEOUT, f"'{name}' took over {spec.timeout:g} s.")

        station.executor.watchers.append(watch_time)
        try:
            after: str = getattr(self, name)()
        except TaskError as error:
            if spec.on_error is None or error.reason not in self.RETRIED:
                raise
            self.failures.append(error)
            station.note(str(error))
            return spec.on_error
        finally:
            station.executor.watchers.remove(watch_time)
        if after not in spec.leads_to:
            raise ValueError(f"'{name}' led to '{after}', which its @state does not list.")
        return after
