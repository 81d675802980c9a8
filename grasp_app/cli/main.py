"""Puts the commands together, and turns errors into exit statuses."""

import gc
import logging
import os
import signal
import sys
from typing import NoReturn

import typer

from grasp_app.cli import (
    baseline,
    bench,
    calibrate,
    camera,
    console,
    detect,
    doctor,
    evaluate,
    generate,
    import_dope,
    objects,
    publish,
    replay,
    setup,
    task,
    train,
    train_matcher,
    train_outliner,
    train_segmenter,
    trials,
)
from grasp_app.cli.common import print_json, stderr
from grasp_app.errors import InputError, TaskError, is_interrupt, refuse_hidden_packages

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    no_args_is_help=True,
)
app.callback(invoke_without_command=True)(task.run_task)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(trials.app, name="trials")
app.add_typer(baseline.app, name="baseline")
for command in (
    detect.detect,
    evaluate.evaluate,
    camera.camera,
    console.console,
    replay.report,
    replay.replay,
    objects.add_object,
    objects.objects,
    import_dope.import_dope,
    generate.generate,
    train.train,
    train_segmenter.train_segmenter,
    train_outliner.train_outliner,
    train_matcher.train_matcher,
    doctor.doctor,
    publish.publish,
    bench.bench,
    setup.setup,
):
    app.command()(command)


def main() -> None:
    # The matrices here are small: more threads only fight the networks for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Spinning threads stall a busy machine.
    gc.set_threshold(50_000)  # The imports make so many objects that collecting slows the start.
    for ending in (signal.SIGTERM, signal.SIGHUP):  # Each stops it as safely as Ctrl-C.
        if signal.getsignal(ending) is not signal.SIG_IGN:  # As `nohup` leaves it.
            signal.signal(ending, signal.default_int_handler)
    logging.basicConfig(format="%(message)s")
    for package in ("grasp_app", "calibration", "sim"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        refuse_hidden_packages()
        app()
    except InputError as error:
        _leave(2, f"Error: {error}")
    except OSError as error:
        _leave(
            2,
            f"Error: {error.strerror or error}: {error.filename}"
            if error.filename
            else f"Error: {error}",
        )
    except SystemError as error:
        if not is_interrupt(error):
            raise
        sys.exit(128 + signal.SIGINT)
    except TaskError as error:
        if "--json" in sys.argv:
            print_json(
                {
                    "success": False,
                    "passed": False,
                    "reason": error.reason.value,
                    "message": str(error),
                }
            )
        _leave(1, f"Failed ({error.reason.value}): {error}")


def _leave(status: int, message: str) -> NoReturn:
    stderr.print(message, style="red")
    sys.exit(status)
