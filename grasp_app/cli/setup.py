"""`run_robot.py setup`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from grasp_app.cli.common import stderr
from grasp_app.files.folders import refuse_file, refuse_unrelated


def setup(
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Only download, for a machine with no network."),
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Take the downloads from here.")
    ] = None,
    gazebo: Annotated[
        bool, typer.Option("--gazebo", help="Only install Gazebo from conda-forge (3 GB).")
    ] = False,
    bridge: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Only copy the ROS bridge and its launch files here."),
    ] = None,
) -> None:
    """Fetch the models and do all first-time work now. Nothing needs the network afterwards."""
    from grasp_app.files import assets

    if gazebo:
        from sim.gazebo.installation import install

        install()
        stderr.print("Gazebo is ready.")
    if bridge:
        from grasp_app.drivers.baxter.files import FOLDER, copy_bridge

        _refuse_namesakes(FOLDER, bridge)
        copy_bridge(bridge)
        stderr.print(f"Copy {bridge} to the ROS workstation. See docs/baxter.md.")
    if gazebo or bridge:
        return
    if source:
        os.environ[assets.LOCAL_FOLDER_VARIABLE] = str(source)
    if save:
        refuse_file(save)
        for asset in assets.ALL:
            asset.save(save)
        stderr.print(
            f"Copy {save} to the other machine, and run `run-robot setup --from` with it there."
        )
        return
    for asset in assets.ALL:
        asset.folder()

    from grasp_app.app.warm_up import warm_up

    warm_up()
    stderr.print("Ready.")


def _refuse_namesakes(source: Path, target: Path) -> None:
    """A ROS package may have a `launch/moveit.launch` of its own. An earlier copy is renewed."""
    refuse_file(target)
    is_copy = (target / "run_bridge.py").is_file() and (target / "bridge/server.py").is_file()
    for file in (*source.glob("launch/*"), *source.glob("bridge/*.py"), source / "run_bridge.py"):
        refuse_unrelated(target / file.relative_to(source), "the bridge's", lambda _: is_copy)
