"""Picks an object up, holds it out, and lets go when a person pulls."""

from collections import deque
from contextlib import ExitStack
from itertools import product

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.robot.interfaces import TICK
from grasp_app.robot.postures import solutions
from tasks.machine import DONE, Task, state
from tasks.session import Session
from tasks.skills import hand, meet, pick, place
from tasks.skills.watch import Watcher

_RATE = 10  # Pictures a second: enough to see a hand arrive.
_HAND_SEEN = 0.5  # s since a hand was seen on the object, within which it is still there.
_PULL_TIME = 4.0  # s of the past, whose older half gives the force without the pull.
_KEPT_UP = 25  # Ticks: long enough for a dead sensor to show.
_ROOM_FOR_A_HAND = 0.045  # m of the object below the fingers, for the person to take hold of.
_TURNS = np.radians([0, 45, -45, 90, -90])  # Of the object, tried until the arm can reach.


class Give(Task):
    RETRIED = Task.RETRIED | {Reason.NOT_DETECTED, Reason.UNREACHABLE}

    watcher: Watcher | None = None

    def __init__(self, station: Session, name: str) -> None:
        super().__init__(station, name)
        self._watching = ExitStack()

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
        self._home = self._choice[0].pose  # In case it fails with the object in hand.
        self._home = pick.fetch(self.station, *self._choice).pose
        return "hold_out"

    @state("await_pull", timeout=60, on_error="recover")
    def hold_out(self) -> str:
        station, hold = self.station, self.station.held
        zone = station.settings.tasks.handoff.zone
        station.world.expect_person()
        scene, now = station.scene(hold.arm), station.controller.joints(hold.arm)
        spots = product((sum(zone.x) / 2, zone.x[1]), (sum(zone.y) / 2, *zone.y), zone.z[1:])
        for spot, turn in product(spots, _TURNS):
            rotation = Pose.at((0, 0, 0), Z * turn).rotation @ self._home.rotation
            offered = Pose(rotation, station.world.base_from_table.apply(spot))
            for joints in solutions(
                hold.arm.kinematics, offered @ hold.in_tool.pose.inverse(), now
            ):
                if scene.is_free(joints):
                    station.controller.travel(scene, joints)
                    return "await_pull"
        raise TaskError(Reason.UNREACHABLE, "The arm cannot hold it out in the handoff zone.")

    @state("let_go", timeout=np.inf, on_error="recover")
    def await_pull(self) -> str:
        """Waits for a pull that is away from the robot, is kept up, and comes while the camera
        shows a hand on the object. A knock, or the force's own drift, is none."""
        station, hold, executor = self.station, self.station.held, self.station.executor
        self.watcher = watcher = Watcher(
            station,
            hold.in_tool.known,
            _RATE,
            lambda: hold.in_tool.moved(station.controller.tool(hold.arm)),
        )
        self._watching.enter_context(watcher.running())
        needed = station.settings.tasks.handoff.pull_force
        scene = station.scene(hold.arm)
        away = unit(station.controller.tool(hold.arm).position * (1, 1, 0))
        forces: deque[Array] = deque(maxlen=round(_PULL_TIME / TICK))
        station.note(f"take the {self.name}, and pull")

        def is_pulled() -> bool:
            executor.check_readings(scene)
            forces.append(executor.force(hold.arm.name))
            if station.now() - watcher.touched_at > _HAND_SEEN or len(forces) < 2 * _KEPT_UP:
                return False
            recent = np.array(forces)
            pulls = recent[-_KEPT_UP:] - np.median(recent[: len(recent) // 2], axis=0)
            return bool((pulls @ away > np.maximum(needed, -pulls[:, 2])).all())

        meet.wait_for(
            station, is_pulled, TaskError(Reason.NOT_DETECTED, f"Nobody took the {self.name}.")
        )
        return "let_go"

    @state(DONE, timeout=30)
    def let_go(self) -> str:
        hold = self.station.held
        self.station.world.let_go()
        hand.open_fully(self.station, hold.arm)
        meet.back_off(self.station, hold.arm, hold.grasp)
        return DONE

    @state("plan", timeout=120)
    def recover(self) -> str:
        """Puts it back if nobody wants it."""
        if self.watcher:
            meet.wait_until_alone(self.station, self.watcher)
            self._watching.close()
            self.watcher = None
        if self.station.hold:
            place.put_back(self.station, self._home)
            raise self.failures[-1]
        self.give_up_if_spent()
        return "plan"
