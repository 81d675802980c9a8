"""Tells a run's listeners what the robot believes, whenever that changes."""

from grasp_app.record.events import Listener, Message
from grasp_app.robot.interfaces import Clock
from grasp_app.world.state import WorldState


class WorldRecorder:
    def __init__(self, world: WorldState, clock: Clock, emit: Listener) -> None:
        self._world, self._clock, self._emit = world, clock, emit
        self._things, self._people = (world.objects, world.hold), world.people

    def tick(self) -> None:
        world, hold = self._world, self._world.hold
        if self._things != (world.objects, hold):
            self._things = world.objects, hold
            objects = [thing.to_record() for thing in world.objects]
            held = [{"arm": hold.arm.name} | hold.in_tool.to_record()] if hold else []
            self._emit(Message(self._clock.now(), "world", {"objects": objects, "held": held}))
        if self._people is not world.people:
            self._people = world.people
            boxes = [box.pose.to_json() | {"size": box.size.tolist()} for box in world.people]
            self._emit(Message(self._clock.now(), "people", {"boxes": boxes}))
