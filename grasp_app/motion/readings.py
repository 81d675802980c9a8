"""A robot's sensors, checked: one wrong reading is ignored, and a frozen one shows its age."""

from collections import deque
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from grasp_app.robot.interfaces import TICK, ArmState, Clock, Robot
from grasp_app.settings.robot import Arm

_REMEMBERED = 200  # Readings: enough to say where an arm was when a late picture was taken.
_NEIGHBOURS = 5 * TICK  # s within which readings are compared with each other.


class Readings:
    """A driver repeats its last value when a sensor stops. Real joint and force readings always
    carry noise, so one that does not change at all is old."""

    def __init__(self, robot: Robot, clock: Clock, arms: Collection[Arm]) -> None:
        self._robot, self._clock = robot, clock
        self._raw = {arm: deque[tuple[float, ArmState]](maxlen=3) for arm in arms}
        self._checked = {arm: deque[ArmState](maxlen=_REMEMBERED) for arm in arms}
        self.force_times = dict.fromkeys(arms, -np.inf)
        """Each hand's force was last read anew at this time."""

    def state(self, arm: Arm) -> ArmState:
        """Gives the arm's state, in which each number is the median of its last three readings."""
        now, raw, checked = self._clock.now(), self._raw[arm], self._checked[arm]
        if raw and raw[-1][0] == now:
            return checked[-1]
        new, last = self._robot.state(arm), raw[-1][1] if raw else None
        if last is None or (new.force != last.force).any():
            self.force_times[arm] = now
        is_repeat = last and (new.joints == last.joints).all()
        is_repeat = last and is_repeat and (new.velocities == last.velocities).all()
        raw.append((now, new))
        if len(raw) == 3 and now - raw[0][0] < _NEIGHBOURS:
            values = np.sort([[*s.joints, *s.force, s.opening] for _, s in raw], axis=0)[1]
            new = replace(new, joints=values[:-4], force=values[-4:-1], opening=float(values[-1]))
        checked.append(replace(new, time=checked[-1].time) if is_repeat else new)
        return checked[-1]

    def state_at(self, arm: Arm, time: float | None) -> ArmState:
        """Gives the reading nearest to a time in the last two seconds or, for None, the newest."""
        newest = self.state(arm)
        if time is None:
            return newest
        return min(self._checked[arm], key=lambda state: abs(state.time - TICK - time))

    def staleness(self, arm: Arm, max_age: float) -> str | None:
        """Says which of an arm's readings is too old to move on, if one is."""
        ages = {"joint": self.state(arm).time, "force": self.force_times[arm]}
        for name, time in ages.items():
            if self._clock.now() - time > max_age:
                return f"The {arm} arm's {name} readings stopped arriving."
        return None
