"""A task of your own. Run it with `run-robot --task own_task.py --scene scene.yaml`."""

from collections.abc import Sequence

from grasp_app import Estimate
from tasks.machine import DONE, Task, state


class ToTheRight(Task):
    """Mirrors an object from the robot's left to its right."""

    @state("put_down", timeout=90)
    def pick_up(self) -> str:
        plan = self.station.plan(self.name)
        self.x, self.y, _ = plan.thing.pose.position
        self.station.pick(plan)
        return "put_down"

    @state(DONE, timeout=90)
    def put_down(self) -> str:
        self.station.place(to=(self.x, -abs(self.y)))
        return DONE

    def is_success(self, objects: Sequence[Estimate]) -> bool:
        return all(each.pose.position[1] < 0 for each in objects if each.name == self.name)
