"""`run_robot.py --task …`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grasp_app.cli.common import (
    Backend,
    CalibrationFile,
    Config,
    Depth,
    Json,
    RigNumber,
    Robot,
    SceneFile,
    Seed,
    Weights,
    finish,
    given_options,
    load_setup,
    print_json,
    stderr,
    stdout,
)
from grasp_app.cli.console import live_view
from grasp_app.errors import InputError, unknown_name
from grasp_app.files.units import parse_numbers

if TYPE_CHECKING:
    from grasp_app.app.requests import Request
    from grasp_app.record.events import Event
    from grasp_app.settings.layers import Settings

_TASK_OPTIONS = {
    "pick_place": {"to", "onto", "into", "pose", "near", "upright"},
    "handoff": {"give"},
    "follow": {"leader", "path"},
    "tidy": {"layout", "remember"},
    "clear": {"into"},
}


def run_task(
    context: typer.Context,
    task: Annotated[
        str | None, typer.Option(help=f"{', '.join(_TASK_OPTIONS)}, or your own FILE.py.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--object", help="What to pick up, or `unknown` with --near.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="X,Y[,YAW_DEG]", help="Put it here on the table.")
    ] = None,
    onto: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Put it on this surface, or stack it on this object."),
    ] = None,
    into: Annotated[
        str | None, typer.Option(metavar="BIN", help="Put it in a bin of the workcell.")
    ] = None,
    pose: Annotated[
        str | None, typer.Option(metavar="X,Y,Z,QX,QY,QZ,QW", help="Set it down at this pose.")
    ] = None,
    near: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="Take the copy, or the unknown thing, nearest here."),
    ] = None,
    upright: Annotated[
        bool, typer.Option("--upright", help="It ends standing, however it lay.")
    ] = False,
    give: Annotated[
        bool, typer.Option("--give", help="Handoff: the robot gives the object.")
    ] = False,
    leader: Annotated[
        str | None, typer.Option(metavar="NAME", help="Follow: what the person moves.")
    ] = None,
    path: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Follow: an earlier run's path.json.")
    ] = None,
    layout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tidy: where each object belongs.")
    ] = None,
    remember: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Tidy: write the table as it is to a layout."),
    ] = None,
    robot: Robot = None,
    backend: Backend = "mujoco",
    depth: Depth = False,
    scene: SceneFile = None,
    seed: Seed = 0,
    rig: RigNumber = 0,
    calibration: CalibrationFile = None,
    weights: Weights = None,
    config: Config = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder among your data.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Look and plan, but do not move.")
    ] = False,
    view: Annotated[bool, typer.Option("--view", help="Watch it live in the browser.")] = False,
    video: Annotated[bool, typer.Option(help="Write video.mp4.")] = True,
    json: Json = False,
) -> None:
    """Find household objects with one camera, and have a robot arm pick them up."""
    given = given_options(context)
    if context.invoked_subcommand:
        return
    if task is None:
        raise InputError(f"Give --task ({', '.join(_TASK_OPTIONS)}) or a command. See --help.")
    own_file = Path(task) if task.endswith(".py") else None
    if own_file and (dry_run or not own_file.is_file()):
        raise InputError(
            "--dry-run is for the built-in tasks." if dry_run else f"{task} does not exist."
        )
    if task not in _TASK_OPTIONS and not own_file:
        raise InputError(unknown_name("task", task, _TASK_OPTIONS))
    if foreign := given.keys() & set().union(*_TASK_OPTIONS.values()) - _TASK_OPTIONS.get(
        task, set()
    ):
        raise InputError(f"{given[min(foreign)]} does not apply to --task {task}.")

    from grasp_app.app import requests
    from grasp_app.app.run import OUTPUTS, Run
    from grasp_app.files.documents import validate
    from grasp_app.grasping import layouts
    from grasp_app.motion.recorded_path import read_path
    from grasp_app.objects.catalogue import find_object
    from grasp_app.perception.detector import Detector
    from grasp_app.record.result import as_judged, verdict_of
    from grasp_app.record.run_folder import new_run_folder
    from sim.scene import read_scene

    setup = load_setup(config, backend, rig, robot, depth)
    if setup.needs_an_operator and (simulated := given.keys() & {"scene", "seed", "rig"}):
        raise InputError(f"{given[min(simulated)]} is for a simulator, not for a real robot.")
    table = read_scene(scene) if scene else None
    settings = table.laid_over(setup.settings) if table else setup.settings
    if task == "tidy" and name:
        raise InputError("--object does not apply to --task tidy: its layout names the objects.")
    if remember and (layout or remember.exists()):
        raise InputError(f"--remember needs a new file, and no --layout. Is {remember} in use?")
    defaults = getattr(settings.tasks, task, settings.tasks.pick_place)
    is_unknown = task == "pick_place" and _means_unknown(name)
    if task == "clear" and name:
        raise InputError("--object does not apply to --task clear: it takes everything.")
    if dry_run and (is_unknown or task == "clear"):
        raise InputError(
            "--dry-run cannot measure an unknown thing, since that takes a moving arm."
        )
    if upright and (is_unknown or pose):
        raise InputError("--upright needs a known object, and a goal other than --pose.")
    name = find_object(defaults.object if is_unknown else name or defaults.object).name
    request: requests.Request
    if is_unknown:
        request = _unknown_request(settings, near, _goal(settings, name, to, onto, into, pose))
    elif task == "clear":
        request = requests.ClearRequest(into=_bin(settings, into, setup.needs_an_operator))
    elif own_file:
        request = requests.OwnRequest(name=name, file=task)
    elif remember:
        request = requests.RememberRequest()
    elif task == "tidy":
        request = requests.TidyRequest(
            layout=layouts.read_layout(layout or layouts.DEFAULT, settings)
        )
    elif task == "pick_place":
        request = validate(
            requests.PickPlaceRequest,
            {"name": name, "near": near and parse_numbers(near, (2,), "X,Y")}
            | {"upright": upright}
            | _goal(settings, name, to, onto, into, pose),
            "--pose",
        )
    elif task == "handoff":
        request = requests.GiveRequest(name=name) if give else requests.HandoffRequest(name=name)
    else:
        saved = read_path(path) if path else None
        request = requests.FollowRequest(
            name=name,
            leader=saved.leader
            if saved
            else find_object(leader or settings.tasks.follow.leader).name,
            saved=saved,
        )
    run = Run(setup, request, seed, table, dry_run)
    setup.refuse_impossible(run)
    detector, chosen = Detector(weights=weights), setup.chosen_calibration(calibration)
    folder = new_run_folder(request.task, out, OUTPUTS)
    with live_view(view) as live:
        result = run.execute(chosen, detector, folder, [_show], video, live)
    if remember and result.success and not dry_run:
        layouts.Layout.model_validate(result.job["layout"]).save(remember)
        stderr.print(f"Wrote {remember}. Tidy to it with --layout.")
    if json:
        print_json(result.to_json())
    else:
        judged = as_judged(result.to_json())
        figures = "".join(
            f"\n  harm at {harm['time']:.1f} s: {harm['what']}" for harm in result.harm or ()
        ) + "".join(f"\n  {k}: {v:g}" for k, v in result.metrics.items() if v is not None)
        stdout.print(
            f"{verdict_of(judged)}. {judged['message']}",
            style="green" if judged["success"] else "red",
            end="",
        )
        figures += "".join(
            f"\n  {_transform(move)}" for move in result.job.get("moves", []) if dry_run
        )
        stdout.print(f"{figures}\n  files: {folder}")
    finish(result.success)


def _transform(move: dict[str, Any]) -> str:
    shift, turn = (
        " ".join(f"{value:.4f}" for value in part) for part in move["transform"].values()
    )
    return (
        f"{move['name']} ({move['purpose']}), in base: translation {shift}, quaternion xyzw {turn}"
    )


def _means_unknown(name: str | None) -> bool:
    """Says whether `--object` asks for an unknown thing. A user's own object may have that name."""
    from grasp_app.objects.catalogue import known_objects

    return (name or "").strip().lower() == "unknown" and "unknown" not in known_objects()


def _unknown_request(settings: "Settings", near: str | None, goal: dict[str, Any]) -> "Request":
    from grasp_app.app.requests import UnknownRequest

    if near is None:
        raise InputError("--object unknown needs --near X,Y, to say which thing is meant.")
    x, y = parse_numbers(near, (2,), "X,Y")
    table = settings.workcell.table
    if not (table.x[0] < x < table.x[1] and table.y[0] < y < table.y[1]):
        raise InputError(f"--near {near} is off the table. It is in metres, in the base frame.")
    if goal.keys() & {"onto", "pose"} or (goal.get("to") and goal["to"].yaw is not None):
        raise InputError(
            "An unknown thing has no front to turn. Give --to X,Y, --into BIN or --onto SURFACE."
        )
    return UnknownRequest(near=(x, y), **goal)


def _bin(settings: "Settings", name: str | None, is_real: bool) -> str:
    """Gives the bin to clear into. A simulated workcell that has none is given a tray."""
    from grasp_app.grasping.goals import into_bin

    bins = settings.workcell.bins
    if not bins and not is_real:
        return name or "tray"
    if name is None and len(bins) != 1:
        raise InputError("--task clear needs --into BIN, a name from `workcell.bins`.")
    return next(iter(bins)) if name is None else into_bin(settings.workcell, name).name


def _goal(
    settings: "Settings",
    name: str,
    to: str | None,
    onto: str | None,
    into: str | None,
    pose: str | None,
) -> dict[str, Any]:
    """Gives the fields of a PickPlaceRequest that say where the object is to go."""
    from grasp_app.grasping.goals import OnSurface, Onto, goal_from
    from grasp_app.objects.catalogue import find_object

    if sum(option is not None for option in (to, onto, into, pose)) > 1:
        raise InputError("Give only one of --to, --onto, --into and --pose.")
    if pose is not None:
        numbers = parse_numbers(pose, (7,), "X,Y,Z,QX,QY,QZ,QW")
        return {"pose": {"position": numbers[:3], "quaternion_xyzw": numbers[3:]}}
    numbers = [] if to is None else parse_numbers(to, (2, 3), "X,Y[,YAW_DEG]")
    yaw_deg = numbers[2] if numbers[2:] else None
    goal = goal_from(
        settings.workcell, find_object(name), numbers[:2] or None, yaw_deg, onto, into, None
    )
    if isinstance(goal, Onto | OnSurface):
        return {"onto" if isinstance(goal, Onto) else "surface": goal.name}
    return {"into": into} if into else {"to": goal}


def _show(event: "Event") -> None:
    from grasp_app.record.events import Message

    if isinstance(event, Message) and event.topic == "transitions":
        stderr.print(f"{event.time:6.1f} s  {event.data['state']}")
    elif isinstance(event, Message) and event.topic == "notes":
        stderr.print(f"{'':12}{event.data['text']}", style="dim")
