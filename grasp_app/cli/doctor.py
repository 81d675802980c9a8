"""`run_robot.py doctor`"""

from dataclasses import asdict

from grasp_app.cli.common import (
    Backend,
    CalibrationFile,
    Config,
    Depth,
    Json,
    RigNumber,
    Robot,
    finish,
    load_setup,
    print_json,
    stdout,
)


def doctor(
    robot: Robot = None,
    backend: Backend = "mujoco",
    rig: RigNumber = 0,
    calibration: CalibrationFile = None,
    config: Config = None,
    depth: Depth = False,
    json: Json = False,
) -> None:
    """Check each link to the robot in order, and name the fix. The arms do not move."""
    from grasp_app.app.doctor import examine

    findings = []
    for finding in examine(load_setup(config, backend, rig, robot, depth), calibration):
        findings.append(finding)
        if not json:
            word, style = ("ok", "green") if finding.passed else ("FAILED", "red")
            stdout.print(f"{word:7}{finding.link:13}{finding.message}".rstrip(), style=style)
    if json:
        print_json({"passed": findings[-1].passed, "checks": [asdict(f) for f in findings]})
    finish(findings[-1].passed)
