import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies
from transforms3d.euler import mat2euler

from calibration.pose_files import read_poses
from grasp_app.errors import InputError
from tests.fuzzing import fuzz
from tests.support import generators, random_pose


def table(rows, separator=" ", comma=False, header=None, newline="\n"):
    def cell(value):
        return (
            value if isinstance(value, str) else f"{value:.9f}".replace(".", "," if comma else ".")
        )

    lines = [separator.join(map(cell, row)) for row in ([header] if header else []) + rows]
    return newline.join(["", *lines, "", ""])


def seven(pose, order="xyzw"):
    return [*pose.position, *getattr(pose, f"quaternion_{order}")]


def named(values):
    return dict(zip("xyzw", values.tolist(), strict=False))


def ros_message(pose):
    position, orientation = (
        "".join(f"    {key}: {value}\n" for key, value in named(part).items())
        for part in (pose.position, pose.quaternion_xyzw)
    )
    return (
        f'header: \n  frame_id: "base"\npose: \n  position: \n{position}  orientation: \n'
        f"{orientation}twist: \n  linear: \n    x: 0.0\n---\n"
    )


def euler(pose, axes):
    """Uses another library than the reader does, whose `s` is for fixed axes and `r` for moving."""
    return np.array(mat2euler(pose.rotation, axes))


def assert_same(found, poses):
    assert np.allclose([p.matrix for p in found], [p.matrix for p in poses], atol=1e-7)


POSES = [random_pose(np.random.default_rng(seed)) for seed in range(5)]
ANGLE_FORMS = {
    "ur.txt": (
        "rotvec",
        "".join(f"p{[*p.position.tolist(), *p.rotation_vector.tolist()]}\n" for p in POSES),
    ),
    "rpy.csv": (
        "xyz",
        table(
            [[*p.position * 1000, *np.degrees(euler(p, "sxyz"))[::-1]] for p in POSES],
            ",",
            header=["x_mm", "y_mm", "z_mm", "yaw_deg", "pitch_deg", "roll_deg"],
        ),
    ),
    "kuka.txt": (
        "ZYX",
        table(
            [[*p.position * 100, *np.degrees(euler(p, "rzyx"))] for p in POSES],
            header=["X (cm)", "Y (cm)", "Z (cm)", "A [°]", "B [°]", "C [°]"],
        ),
    ),
    "fanuc.csv": (
        "xyz",
        table(
            [[*p.position, *np.degrees(euler(p, "sxyz"))] for p in POSES],
            ",",
            header=list("XYZWPR"),
        ),
    ),
    "bare.txt": ("ZYZ", table([[*p.position, *euler(p, "rzyz")] for p in POSES])),
    "fields.json": (
        "xyz",
        json.dumps(
            [{"position_mm": list(p.position * 1000), "rpy": list(euler(p, "sxyz"))} for p in POSES]
        ),
    ),
}
FORMS = {
    "spaces.txt": lambda poses: table([seven(p) for p in poses]),
    "comma.csv": lambda poses: table([seven(p) for p in poses], ", ", newline="\r\n"),
    "excel.csv": lambda poses: (
        "\ufeff"
        + table(
            [seven(p) for p in poses],
            ";",
            True,
            ["X [m]", "Y [m]", "Z [m]", "qx", "qy", "qz", "qw"],
            "\r\n",
        )
    ),
    "decimal_commas.txt": lambda poses: table([seven(p) for p in poses], " ", True),
    "w_first.csv": lambda poses: table(
        [[f"{i}.png", *seven(p, "wxyz")] for i, p in enumerate(poses)],
        ",",
        header=["image", "tx", "ty", "tz", "q_w", "q_x", "q_y", "q_z"],
    ),
    "tum.txt": lambda poses: (
        "# timestamp tx ty tz qx qy qz qw of the flange"
        + table([[1.5 + i, *seven(p)] for i, p in enumerate(poses)])
    ),
    "titled.tsv": lambda poses: (
        "Poses of 3 March\n" + table([list(p.matrix.ravel()) for p in poses], "\t")
    ),
    "blocks.txt": lambda poses: "".join(table(p.matrix.tolist()) for p in poses),
    "empty_columns.csv": lambda poses: table(
        [["", *p.position, "", *p.quaternion_xyzw, ""] for p in poses],
        ",",
        header=["", "x", "y", "z", "", "qx", "qy", "qz", "qw"],
    ),
    "row_of_units.csv": lambda poses: table(
        [["[mm]"] * 3 + ["-"] * 4] + [[*p.position * 1000, *p.quaternion_xyzw] for p in poses],
        ";",
        header=["X", "Y", "Z", "QX", "QY", "QZ", "QW"],
    ),
    "spaced_headings.csv": lambda poses: table(
        [[*p.position * 100, *p.quaternion_xyzw] for p in poses],
        ",",
        header=["X Cm", "Y Cm", "Z Cm", "Quat X", "Quat Y", "Quat Z", "Quat W"],
    ),
    "rostopic_echo.txt": lambda poses: "".join(map(ros_message, poses)),
    "rostopic_echo_p.csv": lambda poses: table(
        [["17", "base", *seven(p)] for p in poses],
        ",",
        header=["%time", "field.header.frame_id"]
        + [f"field.pose.position.{axis}" for axis in "xyz"]
        + [f"field.pose.orientation.{axis}" for axis in "xyzw"],
    ),
    "tf.yaml": lambda poses: "\n---\n".join(
        json.dumps(
            {
                "transforms": [
                    {
                        "transform": {
                            "translation": named(p.position),
                            "rotation": named(p.quaternion_xyzw),
                        }
                    }
                ]
            }
        )
        for p in poses
    ),
    "list.json": lambda poses: json.dumps([p.to_json() for p in poses]),
    "matrices.yaml": lambda poses: json.dumps(
        {f"{i}.png": p.matrix.tolist() for i, p in enumerate(poses)}
    ),
    "ros.yaml": lambda poses: json.dumps(
        {
            "poses": [
                {
                    "position": dict(zip("xyz", p.position, strict=True)),
                    "orientation": dict(zip("wxyz", p.quaternion_wxyz, strict=True)),
                }
                for p in poses
            ]
        }
    ),
}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)
@given(generators, strategies.sampled_from(sorted(FORMS)))
def test_poses_read_the_same_however_they_are_saved(tmp_path, rng, name):
    poses = [random_pose(rng) for _ in range(3)]
    (tmp_path / name).write_bytes(FORMS[name](poses).encode())
    assert_same(read_poses(tmp_path / name).poses, poses)


@pytest.mark.parametrize("name", ANGLE_FORMS)
def test_three_angles_are_read_in_the_given_convention_or_in_all(tmp_path, name):
    rotation, text = ANGLE_FORMS[name]
    (file := tmp_path / name).write_text(text, encoding="utf-16" if "kuka" in name else "utf-8")
    assert_same(read_poses(file, rotation=rotation).poses, POSES)
    assert_same(read_poses(file).readings[rotation], POSES)


@pytest.mark.parametrize("form", [lambda p: p.matrix, lambda p: p.matrix[:3], seven])
def test_numpy_arrays_are_read(tmp_path, form):
    np.save(tmp_path / "poses.npy", [form(pose) for pose in POSES])
    assert_same(read_poses(tmp_path / "poses.npy").poses, POSES)


def write_visp(file, pose):
    numbers = "".join(f"  - [{x}]\n" for x in (*pose.position, *pose.rotation_vector))
    file.write_text(f"rows: 6\ncols: 1\ndata:\n{numbers}")


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("yaml", write_visp),
        ("npy", lambda file, pose: np.save(file, pose.matrix)),
        ("txt", lambda file, pose: np.savetxt(file, pose.matrix)),
        ("txt", lambda file, pose: np.savetxt(file, seven(pose))),
        ("json", lambda file, pose: file.write_text(json.dumps(pose.to_json()))),
        ("json", lambda file, pose: file.write_text(json.dumps(pose.matrix.tolist()))),
    ],
)
def test_a_folder_with_a_file_for_each_pose_is_read_in_counting_order(tmp_path, suffix, write):
    for number, pose in enumerate(POSES, 8):
        write(tmp_path / f"pose_{number}.{suffix}", pose)
    found = read_poses(tmp_path)
    assert_same(found.poses, POSES)
    assert found.names == [f"pose_{number}" for number in range(8, 13)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.1 0.2 0.3 0 1.57", "line 1 has 5 numbers"),
        ("0,0,0,0,0,0,1\n0,0,,0,0,0,1", "line 2 has 6 numbers"),
        ("x_mm y_m z_m qx qy qz qw\n0 0 0 0 0 0 1", "both m and mm"),
        ("x y z qx qy qz qw goal_pos_x\n0 0 0 0 0 0 1 0", "both 'x' and 'goal_pos_x'"),
        ("1e300 0 0 0 0 0 1", "too large"),
        ("0,1,0,2,0,3,0,0,0,1", "10 numbers"),
        ("0 0 0 0 0 0 1\n0 0 abc 0 0 0 1", "line 2: 'abc'"),
        ("0 0 0 1 2 3 4", "unit quaternion"),
        ("1 0 0 0 0 1 0 0 0 0 1 0 0.5 0.2 0.1 1", "row by row"),
        ("x y z qx qy qz qw\n0 0 0 0 0 1", "6 values under 7"),
        ("x,y,z,qx,qy,qz,qw\n#N/A,0,0,0,0,0,1\n0,0,0,0,0,0,1", "line 2"),
        ("0 0 #REF! 0 0 0 1\n0 0 0 0 0 0 1", "line 1"),
        ("nothing here", "no poses"),
    ],
)
def test_unreadable_poses_are_refused_with_the_line(tmp_path, text, cause):
    (file := tmp_path / "poses.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_poses(file)


@pytest.mark.parametrize("text", ["[" * 600 + "]" * 600, "&a [*a]", '{"a": ' * 600], ids=len)
def test_deeply_nested_poses_are_refused(tmp_path, text):
    (file := tmp_path / "poses.json").write_text(text)
    with pytest.raises(InputError, match=r"nested|aliases"):
        read_poses(file)


def test_a_pickled_array_is_not_loaded(tmp_path):
    np.save(tmp_path / "poses.npy", np.array([{}], object))
    with pytest.raises(InputError, match="not a NumPy array of numbers"):
        read_poses(tmp_path / "poses.npy")


@pytest.mark.parametrize("name", [*FORMS, *ANGLE_FORMS, "poses.npy"])
def test_damaged_files_give_rigid_poses_or_one_clear_error(tmp_path, name):
    file = tmp_path / name
    if name.endswith(".npy"):
        np.save(file, [pose.matrix for pose in POSES])
    else:
        text = FORMS[name](POSES[:2]) if name in FORMS else ANGLE_FORMS[name][1]
        file.write_text(text, encoding="utf-8")
    for found in fuzz(file, lambda: read_poses(file), rounds=40):
        for pose in found.poses:
            assert np.isfinite(pose.position).all()
            assert np.allclose(pose.rotation @ pose.rotation.T, np.eye(3))
