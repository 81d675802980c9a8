"""Runs a record's physics again from its commands, or its pictures through other weights."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pydantic

from grasp_app.app.requests import AnyRequest, OwnRequest, ScriptRequest
from grasp_app.app.run import Run
from grasp_app.app.scenario import OWN_STANDARD_MISSED, Scenario
from grasp_app.app.simulated import SIMULATORS, SimulatedSetup
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.files.documents import PoseSection, validate, write_json
from grasp_app.geometry import Array, Pose, Z, random_error
from grasp_app.objects.catalogue import standing_hull
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import Message, Topic
from grasp_app.record.reading import Record
from grasp_app.record.report import write_report
from grasp_app.record.result import Result, timeline
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.interfaces import TICK
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import read_layer, stored_settings
from sim.judge import Judge
from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation
from sim.props import object_from_own
from sim.scene import Body, Scene, SceneObject, make_copy

SAME = 0.001
"""A replay matches its record if it keeps within this many metres of it."""
_PARTED_FROM_ESTIMATES = 0.01  # m: the same, for a world that is rebuilt from what the robot saw.
_UNSTATED_CALIBRATION_ERROR_MM = 5.0  # For an imported calibration: a usual hand-eye error.
_CHANGED, _TURNED = 0.002, np.radians(1)  # m and rad, beyond which a new estimate is reported.


class _Request(pydantic.RootModel[AnyRequest]):
    pass


@dataclass(frozen=True, eq=False)
class Playback:
    result: Result
    times: Array
    deviations: Array
    """At each time, the furthest tool or object is this many metres from its record."""


@contextmanager
def complete(record: Record) -> Iterator[None]:
    """Turns the errors of reading a message that lacks a field into an InputError."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{record.file} is damaged: its messages are incomplete ({error!r})."
        ) from error


def recorded_run(
    record: Record, simulator: str = "mujoco", config: Path | None = None
) -> tuple[Run, Calibration]:
    """Gives the run that a record is of, to be made again in a simulator."""
    header, source = record.header, record.file
    settings = stored_settings(header["settings"], source)
    settings = settings.overlaid(read_layer(config), config) if config else settings
    request = validate(_Request, header["job"], source).root
    scene = validate(Scene, header["scene"], source)
    run = Run(
        SimulatedSetup(settings, simulator, int(header["rig"])),
        request,
        int(header["seed"]),
        scene,
        bool(header["dry_run"]),
    )
    return run, validate(Calibration, header["calibration"], source)


def replay(
    record: Record, folder: Path, from_estimates: bool, samples: int, simulator: str = "mujoco"
) -> dict[str, Any]:
    run, calibration = recorded_run(record, simulator)
    from_estimates |= record.header["backend"] != simulator
    playback = _play(
        record,
        run,
        _rebuilt(record, run, calibration) if from_estimates else _scenario(run).world,
        from_estimates,
    )
    limit, original = _PARTED_FROM_ESTIMATES if from_estimates else SAME, record.result
    parted = playback.times[playback.deviations > limit]
    about = {
        "matches_original": not len(parted)
        and (original is None or playback.result.success == original["success"]),
        "max_deviation_mm": round(float(playback.deviations.max(initial=0)) * 1000, 3),
        "parts_at": round(float(parted[0]), 2) if len(parted) else None,
        "parts_in": record.state_at(parted[0]) if len(parted) else None,
        "from_estimates": from_estimates,
        "original_finished": original is not None,
    }
    if from_estimates and original:
        worlds = (_rebuilt(record, run, calibration, draw) for draw in range(1, samples + 1))
        outcomes = [_play(record, run, world, from_estimates).result.success for world in worlds]
        about |= {"samples": samples, "recurrences": outcomes.count(original["success"])}
    summary = playback.result.to_json() | about
    write_json(folder / "result.json", summary)
    write_report(
        record,
        folder / "report.html",
        about,
        {"deviation": (playback.times, playback.deviations * 1000)},
    )
    return summary


def _play(record: Record, run: Run, world: World, from_estimates: bool) -> Playback:
    due: dict[int, list[tuple[Topic, Any]]] = defaultdict(list)
    for topic in ("truth", "joint_states", "transitions", "notes", "pushes", "commands"):
        for time, data in record[topic]:
            due[round(time / TICK)].append((topic, data))
    scenario, gaps = _scenario(run), []
    with closing(_setup(run).simulate(world)) as simulation:
        judge, last = scenario.judge(simulation), round(record.duration / TICK)
        for tick in range(last + 1):
            for topic, data in due[tick]:
                if topic == "commands" and data["joints"]:
                    simulation.command(data["arm"], np.array(data["joints"], float))
                elif topic == "commands":
                    squeeze = float(data.get("squeeze", 1))
                    simulation.set_gripper(data["arm"], float(data["opening"]), squeeze)
                elif topic in ("transitions", "notes", "pushes"):
                    simulation.hear(Message(tick * TICK, topic, data))
                elif topic == "joint_states":
                    gaps.append((tick * TICK, _arms_apart(simulation, data)))
                elif data["objects"] and not from_estimates:
                    recorded = np.array([thing["position"] for thing in data["objects"]])
                    gaps.append(
                        (
                            tick * TICK,
                            np.linalg.norm(recorded - simulation.object_positions(), axis=1).max(),
                        )
                    )
            simulation.sleep(TICK * (tick < last))
        result = _judged(record, run, scenario, judge)
    return Playback(result, *np.reshape(gaps, (-1, 2)).T)


def _arms_apart(simulation: Simulation, recorded: dict[str, Any]) -> float:
    """Gives how far the furthest tool, or finger gap, is from its recorded state."""
    gaps = []
    for name, arm in robot_model(simulation.world.settings.robot).arms.items():
        then, now = recorded[name], simulation.state(name)
        tools = (
            arm.kinematics.forward(np.array(joints)) for joints in (then["joints"], now.joints)
        )
        gaps += [
            Pose.distance_to(*tools),
            arm.gripper.gap(then["opening"]) - arm.gripper.gap(now.opening),
        ]
    return float(np.abs(gaps).max())


def _judged(record: Record, run: Run, scenario: Scenario, judge: Judge) -> Result:
    """Judges a replay, taking the robot's own account from the record."""
    original = record.result or {}
    done = validate(_Request, record.header["job"] | original.get("job", {}), record.file).root
    own = Result(
        task=done.task,
        robot=run.setup.settings.robot.name,
        backend=run.setup.backend,
        seed=run.seed,
        rig=run.setup.rig_number,
        believed=original.get("believed", original.get("success", False)),
        message="Planned; nothing moved." if run.dry_run else "Done.",
        states=original.get("states") or timeline(record["transitions"], record.duration),
        attempts=original.get("attempts", 0),
        dry_run=run.dry_run,
        job=done.model_dump(mode="json", exclude={"saved"}, exclude_none=True),
    )
    if not original:
        own = own.failed(TaskError(Reason.STOPPED, "The record ends before the run did."))
    elif not own.believed:
        own = own.failed(TaskError(Reason(original["reason"]), original["message"]))
    # A user's own test of success is code, which a replay never runs. Its recorded verdict stands.
    return scenario.judged(
        own, done, judge, lambda _: original.get("message") != OWN_STANDARD_MISSED
    )


def _setup(run: Run) -> SimulatedSetup:
    return cast("SimulatedSetup", run.setup)


def _scenario(run: Run) -> Scenario:
    return _setup(run).scenario(run)


def _rebuilt(record: Record, run: Run, calibration: Calibration, draw: int = 0) -> World:
    """Gives the world as the robot believed it or, for a draw above zero, as it may have been."""
    if (recorded := _scenario(run).world).person:
        raise InputError(
            "A person cannot be rebuilt from estimates, so this run replays only from its "
            "own simulation."
        )
    settings, rng = recorded.settings, np.random.default_rng(draw)
    table = calibration.table(settings.workcell)
    rig = replace(
        recorded.rig,
        joint_offsets={arm: calibration.joint_offsets(arm) for arm in settings.robot.arms},
        base_from_table=table,
    )
    error = calibration.errors.get("error_mm", _UNSTATED_CALIBRATION_ERROR_MM) / 1000
    miscalibration = random_error(rng, abs(rng.normal(0, error)) * bool(draw), 0)
    bodies: list[Body] = []
    for index, entry in enumerate(record["objects"][0][1]["objects"] if record["objects"] else []):
        estimate = Estimate.from_record(entry)
        body = make_copy(estimate.name, settings, draw, index)
        body = (
            body
            if draw and not estimate.known.spec.kind
            else replace(body, mesh=estimate.known.mesh, mass=estimate.known.spec.mass)
        )
        step = rng.multivariate_normal(
            np.zeros(6), estimate.covariance, check_valid="ignore"
        ) * bool(draw)
        pose = miscalibration @ estimate.pose.nudged(step)
        sunk = -(table.inverse() @ pose).apply(standing_hull(body.mesh))[:, 2].min()
        bodies.append(replace(body, start=pose.shifted(Z * max(sunk, 0))))
    return World(settings, rig, draw, bodies)


def retry(
    record: Record, folder: Path, config: Path, detector: Detector, simulator: str = "mujoco"
) -> dict[str, Any]:
    """Runs the whole task again, on the same table and robot, with other settings."""
    run, calibration = recorded_run(record, simulator, config)
    if isinstance(run.request, OwnRequest | ScriptRequest) or "task_file" in record.header:
        raise InputError(
            "--config would run your own code again. Run it yourself, with the settings."
        )
    if record.header["backend"] not in SIMULATORS:
        run, calibration = _as_simulated(record, run, calibration)
    result = run.execute(calibration, detector, folder)
    original = record.result or {"truth": [], "success": None}
    ends = [
        (PoseSection(**a["end"]).pose, PoseSection(**b["end"]).pose)
        for a, b in zip(result.to_json()["truth"], original["truth"], strict=False)
    ]
    deviation = max((a.distance_to(b) for a, b in ends), default=0.0)
    about = {
        "matches_original": deviation <= SAME and result.success == original["success"],
        "max_deviation_mm": round(deviation * 1000, 3),
    }
    write_json(folder / "result.json", summary := result.to_json() | about)
    return summary


def _as_simulated(record: Record, run: Run, calibration: Calibration) -> tuple[Run, Calibration]:
    """Lays a real table, as the robot saw it, before a simulated robot with its own calibration."""
    settings = run.setup.settings
    lift = _setup(run).rig.base_from_table @ calibration.table(settings.workcell).inverse()
    bodies = _rebuilt(record, run, calibration).bodies if record["objects"] else []
    objects = [
        SceneObject(name=b.name, pose=PoseSection.of(lift @ b.start @ object_from_own(b.name)))
        for b in bodies
    ]
    return replace(run, scene=Scene(objects=objects)), run.setup.default_calibration()


def reperceive(record: Record, detector: Detector) -> dict[str, Any]:
    """Gives what the detector now says differently of each picture that it searched."""
    changes, pictures = [], 0
    for look in record.looks():
        if look.about["searched"]:
            saw, pictures = look.decode(), pictures + 1
            fresh = list(detector.examine(saw.frame, saw.camera_from_table).estimates)
            changes += [{"time": look.time, **change} for change in _changes(saw.estimates, fresh)]
    same = detector.weights_sha256 == record.header["weights_sha256"]
    return {"reperceived_pictures": pictures, "same_weights": same, "perception_changes": changes}


def _changes(old: list[Estimate], fresh: list[Estimate]) -> Iterator[dict[str, Any]]:
    for before in old:
        same = (e for e in fresh if e.name == before.name and e.pose.distance_to(before.pose) < 0.1)
        after = min(same, key=lambda e: e.pose.distance_to(before.pose), default=None)
        if after is None:
            yield {"name": before.name, "change": "lost"}
            continue
        fresh.remove(after)
        pose: Pose = after.pose
        distance, angle = pose.distance_to(before.pose), pose.angle_to(before.pose)
        if distance > _CHANGED or angle > _TURNED:
            yield {
                "name": before.name,
                "change": "moved",
                "mm": round(distance * 1000, 1),
                "deg": round(float(np.degrees(angle)), 1),
            }
    yield from ({"name": estimate.name, "change": "new"} for estimate in fresh)
