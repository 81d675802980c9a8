"""Joins what several pictures show of one mug, mouse or stapler.

Its model is only roughly like it, so each picture has an error of its own, which no care in the
fit removes. Pictures from different sides do. Poses are in a frame whose z is up.
"""

from dataclasses import replace

import numpy as np

from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import UP
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.instances import HIDDEN_TURN, pivot

_AGREE = 0.02, np.radians(20)  # Two clear pictures of a thing that stays put differ by less.
_CLEAR = 0.5  # The worth of a picture that shows a thing to have moved, whatever was known.
_LEAST_TRUST = 0.1  # In a turn that is disputed. With none, it would count as never seen.
_PLACE_ERROR, _TURN_ERROR = 0.004, np.radians(6)  # Standard deviations for one clear picture.
_TILT_ERROR = np.radians(0.5)


def joined(old: Estimate, new: Estimate) -> Estimate:
    """Adds a new detection to what is known of a thing that nobody has moved since."""
    if not new.vantages.bearings:  # A user's own detector does not say how well it has seen.
        return new
    if abs(turn_between(old, new)) > np.pi / 2 and old.known.spec.kind != "mug":
        if new.vantages.ends > old.vantages.ends:
            old = turned(old, np.pi)
        else:
            new = turned(new, np.pi)
    is_clear = new.vantages.place >= min(old.vantages.place, _CLEAR)
    is_upset = _tilt(old, new) > _AGREE[1]
    if is_upset or shift(old, new) > _AGREE[0]:
        if is_upset or not is_clear:
            return new if is_clear else old
        old = replace(old, vantages=replace(old.vantages, bearings=(), place=0, turn=0))
    angle = turn_between(old, new)
    is_repeat = old.vantages.has_seen_from(turned(new, -angle).vantages.bearings[0])
    if abs(angle) > _AGREE[1] and old.vantages.turn and new.vantages.turn:
        return old if is_repeat and not is_clear else _disputed(old, new)
    return replace(old, time=new.time) if is_repeat else _mean(old, new)


def shift(before: Estimate, after: Estimate) -> float:
    """Gives how far an object has moved, not counting a mug's handle swinging round."""
    a, b = (each.pose.apply(pivot(each.known)) for each in (before, after))
    return float(np.linalg.norm(a - b))


def turn_between(before: Estimate, after: Estimate) -> float:
    """Gives the radians by which a standing thing has turned on the spot."""
    return float(before.pose.step_to(after.pose)[5])


def turned(thing: Estimate, angle: float) -> Estimate:
    """Turns a standing thing on the spot, a mug about the middle of its body."""
    middle, turn = Pose.at(pivot(thing.known)), Pose.at((0, 0, 0), UP * angle)
    pose = thing.pose @ middle @ turn @ middle.inverse()
    return replace(thing, pose=pose, vantages=thing.vantages.turned(turn.rotation))


def _disputed(old: Estimate, new: Estimate) -> Estimate:
    """Keeps the better seen of two turns, with only as much trust as it has over the other. A
    finger that hides a handle can mislead even a clear picture, so the next one must decide."""
    lead = min(old.vantages.turn, 1) - new.vantages.turn
    old = turned(old, turn_between(old, new) * (lead < 0))
    new = turned(new, turn_between(new, old))
    old = replace(old, vantages=replace(old.vantages, turn=max(abs(lead), _LEAST_TRUST)))
    return _mean(old, replace(new, vantages=replace(new.vantages, turn=0)))


def _tilt(old: Estimate, new: Estimate) -> float:
    return float(np.arccos(np.clip((old.pose.rotation @ UP) @ (new.pose.rotation @ UP), -1, 1)))


def _mean(old: Estimate, new: Estimate) -> Estimate:
    """Weighs each quantity by how well the two have seen it. It keeps standing on what it did."""
    own, both, angle = new.vantages, old.vantages + new.vantages, turn_between(old, new)
    share = own.turn / both.turn if both.turn else 0.0
    old, new = turned(old, share * angle), turned(new, (share - 1) * angle)
    size = old.known.size + (new.known.size - old.known.size) * own.size / both.size
    feet = [each.pose.apply(-UP * each.known.size / 2) for each in (old, new)]
    foot = feet[0] + (feet[1] - feet[0]) * own.place / both.place
    turn_error = _TURN_ERROR / np.sqrt(both.turn) if both.turn else HIDDEN_TURN
    errors = [*[_PLACE_ERROR / np.sqrt(both.place)] * 3, _TILT_ERROR, _TILT_ERROR, turn_error]
    return replace(
        new,
        known=old.known.resized(size),
        pose=Pose(old.pose.rotation, foot + old.pose.rotation @ (UP * size / 2)),
        covariance=np.diag(errors) ** 2,
        vantages=old.vantages + new.vantages,
    )
