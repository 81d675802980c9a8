"""Picks an object up, holds it out, and lets go when a person pulls."""

from itertools import product

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z
from grasp_app.grasping.visits import solutions
from tasks.machine import DONE, Task, state
from tasks.skills import meet, pick, place
from tasks.skills.watch import Watcher

_RATE = 10
_HAND_SEEN = 0.5
_ROOM_FOR_A_HAND = 0.045
_TURNS = np.radians([0, 45, -45, 90, -90])


class Give(Task):
    RETRIED = Task.RETRIED | {Reason.NOT_DETECTED, Reason.UNREACHABLE}

    @state("plan", timeout=np.inf)
    def prepare(self) -> str:
        meet.ask_operator(
            self.station, f"Keep out of the camera's view until asked. Hand the {self.name} over?"
        )
        return "plan"

    @state("fetch", timeout=30)
    def plan(self) -> str:
        self._choice = pick.choose(self.station, self.name, _ROOM_FOR_A_HAND)
        return "fetch"

    @state("hold_out", timeout=90, on_error="recover")
    def fetch(self) -> str:
        self._home = pick.fetch(self.station, *self._choice).pose
        return "hold_out"

    @state("await_pull", timeout=60, on_error="recover")
    def hold_out(self) -> str:
        station, hold = self.station, self.station.held
        zone, station.near_person = station.cell.settings.tasks.handoff.zone, True
        around, now = station.surroundings(hold.arm), station.cell.joints(hold.arm)
        spots = product((sum(zone.x) / 2, zone.x[1]), (sum(zone.y) / 2, *zone.y), zone.z[1:])
        for spot, turn in product(spots, _TURNS):
            rotation = Pose.at((0, 0, 0), Z * turn).rotation @ self._home.rotation
            offered = Pose(rotation, station.cell.base_from_table.apply(spot))
            for joints in solutions(hold.arm, offered @ hold.in_tool.pose.inverse(), now):
                if around.is_free(joints):
                    station.cell.travel(around, joints)
                    return "await_pull"
        raise TaskError(Reason.UNREACHABLE, "The arm cannot hold it out in the handoff zone.")

    @state("let_go", timeout=np.inf, on_error="recover")
    def await_pull(self) -> str:
        """A pull alone could be a knock, so the camera must also show a hand on the object."""
        station, hold, executor = self.station, self.station.held, self.station.cell.executor
        watcher = Watcher(
            station,
            hold.in_tool.known,
            _RATE,
            lambda: hold.in_tool.moved(station.cell.tool(hold.arm)),
        )
        resting = executor.force(hold.arm.name)
        needed = station.cell.settings.tasks.handoff.pull_force
        station.note(f"take the {self.name}, and pull")

        def is_pulled() -> bool:
            pull = np.linalg.norm(executor.force(hold.arm.name) - resting)
            return bool(pull > needed and station.now() - watcher.touched_at < _HAND_SEEN)

        with watcher.running():
            meet.wait_for(
                station, is_pulled, TaskError(Reason.NOT_DETECTED, f"Nobody took the {self.name}.")
            )
        return "let_go"

    @state(DONE, timeout=30)
    def let_go(self) -> str:
        hold, self.station.hold = self.station.held, None
        self.station.cell.executor.set_gripper(hold.arm.name, 1.0)
        meet.back_off(self.station, hold.arm, hold.grasp)
        return DONE

    @state("plan", timeout=120)
    def recover(self) -> str:
        """Puts it back if nobody wants it."""
        if self.station.hold:
            if not self.station.person:
                pick.lift(self.station, self.station.hold)
                place.put_down(self.station, lambda hold: [self._home])
            raise self.failures[-1]
        self.give_up_if_spent()
        return "plan"
