"""Carries out the orders of the console's page, on the station that `connect` gives."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.app.connect import Connection, keep_watch, open_station
from grasp_app.app.run import Run
from grasp_app.app.watching import StopPressed
from grasp_app.errors import IMPOSSIBLE, InputError, Reason, TaskError, is_interrupt
from grasp_app.grasping.sequences import Move
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.plug_in import Examiner
from grasp_app.record import words
from grasp_app.record.console_view import ConsoleView, Order
from grasp_app.record.drawing import Item
from grasp_app.record.plan_drawing import plan_items
from grasp_app.record.run_folder import new_run_folder
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.gripper import Grasp
from tasks.session import Plan

_IDLE = 0.1  # s between checks for Stop and for pictures, while the operator thinks.
# After these the arms are at rest and nothing was touched, so the operator may choose again.
_HARMLESS = (*IMPOSSIBLE, Reason.NOT_DETECTED, Reason.TARGET_LOST, Reason.TOO_DARK)


def serve(
    view: ConsoleView, run: Run, calibration: Calibration, detector: Examiner, runs: Path,
    announce: Callable[[Connection], None] = lambda station: None,
) -> None:  # fmt: skip
    """Works until Ctrl-C. Each connection is one run, which Stop, Finish or a failure ends."""
    while True:
        view.stop.clear()
        view.offer("busy", "Connecting")
        folder = new_run_folder("console", None, parent=runs)
        try:
            station = open_station(run, calibration, detector, folder, view=view)
        except (InputError, TaskError) as error:  # Such as an operator who did not consent.
            with suppress(OSError):
                folder.rmdir()
            view.offer("ended", "", problem=str(error))
        else:
            try:
                _Console(view, station).work()
            finally:
                announce(station)
            view.offer("ended", "", run=folder.name)
        while not ((order := view.next_order(_IDLE)) and order.do == "connect"):
            if order:
                view.offer("ended", "", problem="Start another run first.")


@dataclass(frozen=True)
class _Proposal:
    """A move that awaits the operator's word."""

    plan: Plan | None
    """This is None if the hand holds the object already."""
    where: dict[str, Any]
    text: str
    drawn: list[Item]


class _Console:
    def __init__(self, view: ConsoleView, station: Connection) -> None:
        self._view, self._station = view, station
        self._things: tuple[Estimate, ...] = ()
        """The page lists these, and orders name them by their place in the list."""
        self._proposal: _Proposal | None = None
        self._in_hand: Grasp | None = None
        """The last confirmed pick ended with this grasp."""
        self._is_idle = False

    def work(self) -> None:
        """Takes orders until the run ends, and then closes the station."""
        view, order = self._view, Order(do="look", panel=0)
        failure: BaseException | None = None
        try:
            while order.do != "finish":
                self._is_idle = False
                self._obey(order)
                self._is_idle = True
                order = self._next_order()
            if self._station.hold:
                failure = TaskError(Reason.STOPPED, "The operator finished with an object in hand.")
        except TaskError as error:
            failure = error
        except BaseException as error:
            is_stop = is_interrupt(error)
            failure = TaskError(Reason.STOPPED, "The operator stopped it.") if is_stop else error
            if not isinstance(error, StopPressed):
                # Ctrl-C between moves is just how the console is left.
                failure = None if is_stop and self._is_idle and not self._station.hold else failure
                raise
        finally:
            view.offer("busy", "Ending the run")
            self._station.__exit__(None, failure, None)

    def _next_order(self) -> Order:
        while True:
            order = self._view.next_order(_IDLE)
            keep_watch(self._station)
            if order:
                return order

    def _obey(self, order: Order) -> None:
        station, proposal, self._proposal, said = self._station, self._proposal, None, ""
        try:
            if order.do == "look":
                self._view.offer("busy", "Looking")
                station.look()
            elif order.do == "measure":
                self._view.offer("busy", "Measuring")
                station.measure(order.to or ())
            elif order.do == "plan":
                self._view.offer("busy", "Planning")
                self._plan(order)
                return
            elif order.do == "confirm":
                said = self._move(proposal)
        except InputError as error:
            self._offer_choice("", str(error))
        except TaskError as error:
            is_refusal = error.reason in (IMPOSSIBLE if order.do == "confirm" else _HARMLESS)
            # With anything but the chosen object in its hand, a person must look.
            if not is_refusal or (station.hold and station.hold.grasp is not self._in_hand):
                raise
            station.note(str(error))
            self._offer_choice("", str(error))
        else:
            self._offer_choice(said)

    def _plan(self, order: Order) -> None:
        station, drawing, thing = self._station, self._view.drawing, self._thing(order.thing)
        onto = self._thing(order.onto) if isinstance(order.onto, int) else order.onto
        if onto is thing or not (order.to or onto or order.into):
            raise InputError("Choose a spot, a bin or another object for it to go to.")
        where = order.model_dump(include={"to", "yaw_deg", "into", "upright"})
        where["onto"] = onto
        x, y = order.to or (0, 0)
        yaw = None if order.yaw_deg is None else np.radians(order.yaw_deg)
        named = {
            "to": order.to and {"x": x, "y": y, "yaw": yaw},
            "onto": getattr(onto, "name", onto),
        }
        there = words.destination(where | named)
        if station.hold:
            plan, text = None, f"Put the {thing.name} that it holds {there}."
            drawn = [drawing.ring(x, y, "goal")] if order.to else []
        else:
            plan = station.plan(thing, **where)
            text = "".join(f"First, {move}. " for move in plan.first)
            text += f"The {plan.grasp.arm} arm takes the {thing.name}, and puts it {there}."
            drawn = plan_items(drawing, [*plan.first, _last_move(plan)], plan.grasp.pose)
        self._proposal = _Proposal(plan, where, text, drawn)
        self._view.offer("planned", text, drawn)

    def _move(self, proposal: _Proposal | None) -> str:
        if proposal is None:
            raise InputError("There is no plan to confirm.")
        station = self._station
        self._view.offer("busy", "Moving", proposal.drawn, detail=proposal.text)
        station.note(f"confirmed: {proposal.text}")
        if proposal.plan:
            self._in_hand = station.pick(proposal.plan).grasp
        placed = station.place() if proposal.plan else station.place(**proposal.where)
        miss = f"{placed.error * 1000:.0f} mm"
        return f"The {placed.thing.name} is {miss} from its goal, by the camera."

    def _offer_choice(self, said: str, problem: str | None = None) -> None:
        station = self._station
        hold, workcell = station.hold, station.settings.workcell
        held = [hold.in_tool.moved(station.controller.tool(hold.arm))] if hold else []
        self._things = (*held, *sorted(station.objects, key=lambda thing: thing.name))
        names = [thing.name for thing in self._things]
        labels = [
            t.name + f" at {words.spot(*t.pose.position[:2])}" * (names.count(t.name) > 1)
            for t in self._things
        ]
        things = [
            {"label": label, "position": thing.pose.position.round(4).tolist()}
            for label, thing in zip(labels, self._things, strict=True)
        ]
        places: list[dict[str, Any]] = [{"label": f"in the {b}", "into": b} for b in workcell.bins]
        places += [{"label": f"on the {s}", "onto": s} for s in workcell.surfaces]
        places += [{"label": f"on the {s}", "onto": i} for i, s in enumerate(labels)][len(held) :]
        hint = "Click an object and a spot, in the 3-D view or the waist camera's picture."
        hint = f"It holds the {names[0]}. Click another spot for it." if hold else hint
        self._view.offer(
            "choosing",
            f"{said} {hint if things else 'It sees no object that it knows.'}",
            problem=problem,
            things=things[:1] if hold else things,
            places=places,
            is_holding=bool(hold),
            table_height=float(station.world.base_from_table.position[2]),
        )

    def _thing(self, index: int | None) -> Estimate:
        if index is None or not 0 <= index < len(self._things):
            raise InputError("Choose one of the objects that the robot sees.")
        return self._things[index]


def _last_move(plan: Plan) -> Move:
    """Gives the move to the goal, from where the earlier moves leave the object."""
    own = [move.result for move in plan.first if move.purpose == "regrasp"]
    return Move(own[-1] if own else plan.thing, plan.transfer, "home")
