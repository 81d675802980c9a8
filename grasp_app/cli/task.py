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
    from grasp_app.record.events import Event
    from grasp_app.record.result import Result

_TASKS = "pick_place, handoff, follow, tidy, clear"


def run_task(
    context: typer.Context,
    task: Annotated[str | None, typer.Option(help=f"{_TASKS}, or your own FILE.py.")] = None,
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
        raise InputError(f"Give --task ({_TASKS}) or a command. See --help.")
    is_own = task.endswith(".py")
    if is_own and (dry_run or not Path(task).is_file()):
        raise InputError(
            "--dry-run is for the built-in tasks." if dry_run else f"{task} does not exist."
        )

    from grasp_app.app import requests
    from grasp_app.app.run import OUTPUTS, Run
    from grasp_app.app.task_options import TASKS, TaskOptions, refuse_foreign
    from grasp_app.files.documents import validate
    from grasp_app.grasping import layouts
    from grasp_app.motion.recorded_path import read_path
    from grasp_app.objects.catalogue import find_object
    from grasp_app.perception.detector import Detector
    from grasp_app.record.run_folder import new_run_folder
    from sim.scene import read_scene

    if task not in TASKS and not is_own:
        raise InputError(unknown_name("task", task, TASKS))
    spell = "--{}".format
    refuse_foreign(task, [option.removeprefix("--") for option in given.values()], spell)
    if remember and (layout or remember.exists()):
        raise InputError(f"--remember needs a new file, and no --layout. Is {remember} in use?")
    setup = load_setup(config, backend, rig, robot, depth)
    if setup.needs_an_operator and (simulated := given.keys() & {"scene", "seed", "rig"}):
        raise InputError(f"{given[min(simulated)]} is for a simulator, not for a real robot.")
    table = read_scene(scene) if scene else None
    settings = table.laid_over(setup.settings) if table else setup.settings
    request: requests.Request
    if is_own:
        name = find_object(name or settings.tasks.pick_place.object).name
        request = requests.OwnRequest(name=name, file=task)
    elif remember:
        request = requests.RememberRequest()
    else:
        options = {"object": name, "onto": onto, "into": into, "upright": upright, "give": give}
        more = {"leader": leader, "layout": layout and str(layout), **_places(to, near, pose)}
        request = validate(TaskOptions, options | more, "--pose").request(task, settings, spell)
    if saved := path and read_path(path):
        request = request.model_copy(update={"leader": saved.leader, "saved": saved})
    if dry_run and isinstance(request, requests.UnknownRequest | requests.ClearRequest):
        raise InputError(
            "--dry-run cannot measure an unknown thing, since that takes a moving arm."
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
        _print_result(result, folder)
    finish(result.success)


def _places(to: str | None, near: str | None, pose: str | None) -> dict[str, object]:
    """Reads those of the options that are lists of numbers."""
    places: dict[str, object] = {}
    if to is not None:
        places["to"] = parse_numbers(to, (2, 3), "X,Y[,YAW_DEG]")
    if near is not None:
        places["near"] = parse_numbers(near, (2,), "X,Y")
    if pose is not None:
        numbers = parse_numbers(pose, (7,), "X,Y,Z,QX,QY,QZ,QW")
        places["pose"] = {"position": numbers[:3], "quaternion_xyzw": numbers[3:]}
    return places


def _print_result(result: "Result", folder: Path) -> None:
    from grasp_app.record.result import as_judged, verdict_of

    judged = as_judged(result.to_json())
    colour = "green" if judged["success"] else "red"
    stdout.print(f"{verdict_of(judged)}. {judged['message']}", style=colour)
    lines = [f"harm at {harm['time']:.1f} s: {harm['what']}" for harm in result.harm or ()]
    lines += [f"{name}: {value:g}" for name, value in result.metrics.items() if value is not None]
    lines += [_transform(move) for move in result.job.get("moves", []) if result.dry_run]
    stdout.print("\n".join(f"  {line}" for line in [*lines, f"files: {folder}"]))


def _transform(move: dict[str, Any]) -> str:
    shift, turn = (
        " ".join(f"{value:.4f}" for value in part) for part in move["transform"].values()
    )
    return (
        f"{move['name']} ({move['purpose']}), in base: translation {shift}, quaternion xyzw {turn}"
    )


def _show(event: "Event") -> None:
    from grasp_app.record.events import Message

    if isinstance(event, Message) and event.topic == "transitions":
        stderr.print(f"{event.time:6.1f} s  {event.data['state']}")
    elif isinstance(event, Message) and event.topic == "notes":
        stderr.print(f"{'':12}{event.data['text']}", style="dim")
