"""`run_robot.py publish`"""

from itertools import count
from typing import Annotated

import typer

from grasp_app.cli.common import CalibrationFile, Config, Weights, load_setup, stderr


def publish(
    frames: Annotated[int | None, typer.Option(min=1, help="Default: until Ctrl-C.")] = None,
    calibration: CalibrationFile = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Track objects in a Baxter's waist camera, and publish DOPE's topics. Nothing moves."""
    from grasp_app.app.real import RealSetup
    from grasp_app.perception.detector import Detector
    from grasp_app.perception.tracker import Tracker

    setup, tracker = load_setup(config, "baxter"), Tracker(Detector(weights=weights))
    assert isinstance(setup, RealSetup)
    camera = setup.chosen_calibration(calibration).base_from_camera.pose
    with setup.connected("pictures") as robot:
        stderr.print("Publishing under /dope.")
        taken = None
        for _ in range(frames) if frames else count():
            while (frame := robot.capture("waist")).time == taken:
                robot.sleep(0.01)
            taken = frame.time
            robot.publish(camera, taken, tracker.update(frame).estimates)
