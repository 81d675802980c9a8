"""Puts every object back at its home; or learns the homes from a table as it stands."""

from grasp_app.boxes import bears
from grasp_app.errors import IMPOSSIBLE, Reason, TaskError
from grasp_app.grasping.layouts import Home, Layout, layout_fault
from grasp_app.grasping.rearranging import Rearrangement, is_at, whole_plan
from grasp_app.grasping.sequences import Move
from grasp_app.perception.estimates import Estimate
from tasks.machine import DONE, Task, state
from tasks.session import Session
from tasks.skills import look, search
from tasks.skills.moves import Mover

_LAST_SLACK = 1.3  # Times the tolerance, for a thing that has had all its tries.
_DETOURS = 2  # Moves of a thing beyond its attempts: a parking and a regrasp.


class Tidy(Task):
    """It looks at the whole table again after each move, and plans from what it sees."""

    RETRIED = Task.RETRIED | set(IMPOSSIBLE)
    move: Move

    def __init__(self, station: Session, layout: Layout) -> None:
        super().__init__(station, "table")
        self.layout = layout
        self.start: list[Estimate] = []
        self.planned: list[Move] = []
        self._tried: list[Move] = []
        self._last_failure: dict[str, TaskError] = {}
        self._mover = Mover(station)
        self._sized_up: set[str] = set()

    @state("plan", timeout=20)
    def look(self) -> str:
        found = look.survey(self.station, remember=True)
        if not (self._tried or self._sized_up):
            look.say_what_is_seen(self.station, found)
            search.search_for(self.station, *(home.name for home in self.layout.objects))
        return "plan"

    @state("fetch", "size_up", "put_back", "check", timeout=120)
    def plan(self) -> str:
        station, table, arms = self.station, self._mover.table(), self._mover.arms
        if not self._tried:
            self.start = list(station.objects)
            self.planned, end = whole_plan(table, arms, self.start, self.layout)
            for number, planned in enumerate(self.planned, 1):
                station.note(f"{number}. {planned}")
            self.foreseen = self._shortfall(end, "The rest can be tidied.")
        spent = [thing for thing in station.objects if self._is_spent(thing.name)]
        self._state = Rearrangement(table, arms, station.objects, self.layout, self._tried, spent)
        if not (move := self._state.next_move()):
            if self._in_doubt():
                return "size_up"
            return "put_back" if self._mover.has_moved_any_aside else "check"
        self.move = move
        self._tried.append(move)
        return "fetch"

    @state("put_down", "look", timeout=120, on_error="recover")
    def fetch(self) -> str:
        move = self.move
        self._mover.fetch(move, lambda seen: move.purpose == "home" and is_at(seen, move.goal))
        return "put_down" if self.station.hold else "look"

    @state("look", timeout=120, on_error="recover")
    def put_down(self) -> str:
        """The next look at the whole table is what confirms the placement."""
        self._mover.put_down()
        return "look"

    @state("look", timeout=120)
    def size_up(self) -> str:
        """A thing that cannot be moved may be narrower than it seemed, or at home after all."""
        for thing in self._in_doubt():
            self._sized_up.add(thing.name)
            search.size_up(self.station, thing)
        return "look"

    @state("look", timeout=1200)
    def put_back(self) -> str:
        """Returns the parked things that have no home, where their old places are still free."""
        self._mover.put_all_back()
        return "look"

    @state(DONE, timeout=5)
    def check(self) -> str:
        if shortfall := self._shortfall(self._state, "The rest is tidy."):
            raise shortfall
        self.station.note("everything is home")
        return DONE

    @state("look", timeout=120)
    def recover(self) -> str:
        self._last_failure[self.move.thing.name] = self.failures[-1]
        self._mover.recover()
        return "look"

    def _in_doubt(self) -> list[Estimate]:
        """Gives the mugs, mice and staplers that seem astray, and have had no closer look."""
        kinds = (thing for thing in self._state.astray if thing.known.spec.kind)
        return [t for t in kinds if t.name not in self._sized_up and self.station.may_move]

    def _shortfall(self, end: Rearrangement, of_the_rest: str) -> TaskError | None:
        faults = [
            TaskError(Reason.NOT_DETECTED, f"The camera shows no {h.name}.") for h in end.missing
        ]
        for thing in end.astray:
            if not end.is_home(thing, _LAST_SLACK):
                tired = TaskError(Reason.MISPLACED, "It did not end close enough.")
                why = end.obstacles.get(thing) or self._last_failure.get(thing.name, tired)
                faults.append(TaskError(why.reason, f"The {thing.name} is not home. {why}"))
        said = [*map(str, faults)] + [of_the_rest] * (len(faults) < len(self.layout.objects))
        return TaskError(faults[0].reason, " ".join(said)) if faults else None

    def _is_spent(self, name: str) -> bool:
        copies = max(sum(home.name == name for home in self.layout.objects), 1)
        tries = sum(move.thing.name == name for move in self._tried)
        return tries >= copies * (self.station.settings.tasks.attempts + _DETOURS)


class Remember(Task):
    layout: Layout | None = None

    @state(DONE, timeout=20)
    def look(self) -> str:
        if not (found := look.survey(self.station)):
            raise TaskError(Reason.NOT_DETECTED, "The camera shows no object that it knows.")
        for upper in found:
            if lower := next((other for other in found if bears(other.box, upper.box)), None):
                raise TaskError(
                    Reason.GOAL_BLOCKED,
                    f"The {upper.name} stands on the {lower.name}. No home is on an object.",
                )
        place = self.station.settings.workcell, self.station.world.base_from_table
        homes = [Home.of(thing, *place) for thing in sorted(found, key=lambda thing: thing.name)]
        if fault := layout_fault(homes, self.station.settings):
            raise TaskError(Reason.UNREACHABLE, f"This table cannot be a layout: {fault}")
        self.station.note("remembers " + ", ".join(home.name for home in homes))
        self.layout = Layout(objects=homes)
        return DONE
