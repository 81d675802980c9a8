"""What earlier releases stored, and what their manuals showed, keeps working."""

from grasp_app.motion.recorded_path import read_path
from grasp_app.record.reading import Record
from grasp_app.robot.calibration import read_calibration
from tests.support import VERSION_1


def test_what_the_first_release_stored_still_opens(cli):
    summary = cli("replay", VERSION_1, "--json").json
    assert summary["success"]
    assert summary["max_deviation_mm"] < 10
    assert next(Record(VERSION_1).looks()).decode().estimates[0].name == "sugar"
    assert read_calibration(VERSION_1 / "calibration.yaml").joint_offsets("left").any()
    assert read_path(VERSION_1 / "path.json").duration > 0.5
