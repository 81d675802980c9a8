"""A robot is a URDF and a YAML file. Ours are held to MuJoCo's reading, and to the makers' own."""

import ast
import re
from contextlib import closing
from itertools import product

import mujoco
import numpy as np
import pytest
import trimesh

from grasp_app.app.simulated import SimulatedSetup
from grasp_app.files import assets
from grasp_app.geometry import Pose, X, Z
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from sim.mujoco.model import World
from tests.robot_files import UR5, XARM7, MujocosReading
from tests.support import ROOT

BOX = '<box size="0.06 0.05 0.2"/>'
CYLINDER, SPHERE = '<cylinder radius="0.03" length="0.16"/>', '<sphere radius="0.03"/>'
LIMIT = '<limit lower="-2.5" upper="2.9" velocity="2" effort="90"/>'


def link(name, solid):
    origin = '<origin xyz="0.01 0 0.08" rpy="0.1 0.2 0.3"/>'
    return f'<link name="{name}"><collision>{origin}<geometry>{solid}</geometry></collision></link>'


def joint(parent, child, kind, axis, xyz, rpy="0 0 0"):
    limit = {"revolute": LIMIT, "continuous": '<limit velocity="2" effort="90"/>', "fixed": ""}
    axis = axis and f'<axis xyz="{axis}"/>'
    return (
        f'<joint name="to_{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/>{axis}{limit[kind]}</joint>'
    )


# It has no meshes and no inertias, and its joints are in no order, with axes of every kind.
TINY_URDF = "\n".join([
    '<robot name="tiny">',
    joint("e", "f", "revolute", "", "0 0 0.2"),
    joint("base", "a", "revolute", "0 0 -1", "0 0 0.2"),
    joint("a", "b", "revolute", "0 1 0", "0 0.02 0.2", "0 0 0.4"),
    joint("b", "bracket", "fixed", "", "0 0 0.15", "0.3 0 0"),
    joint("bracket", "c", "revolute", "0 -2 0", "0.03 0 0.1"),
    joint("c", "d", "continuous", "0.6 0 0.8", "0 0 0.2", "0 0.5 0"),
    joint("d", "e", "revolute", "-1 1 1", "0 0 0.2", "0.2 -0.1 1"),
    joint("f", "tip", "fixed", "", "0 0 0.13", "0 0.2 0.7"),
    *map(link, ("base", "a", "b", "bracket"), (BOX, CYLINDER, BOX, SPHERE)),
    *map(link, "cdef", (CYLINDER, BOX, CYLINDER, SPHERE)),
    '<link name="tip"/></robot>',
])  # fmt: skip
TINY = """
robot:
  urdf: tiny.urdf
  mount: {position: [0.05, -0.1, 0.02], rpy_deg: [0, 5, 30]}
  ready: {only: [0.1, 0.2, 0.3, 0.1, 0.2, 0.3]}
  arms:
    only:
      flange: tip
      turn_deg: 20
      hand: {gaps: [0.01, 0.09], length: 0.15, palm: [0.06, 0.12, 0.07]}
"""


@pytest.fixture
def files(tmp_path):
    for name, text in {"xarm7.yaml": XARM7, "tiny.yaml": TINY, "tiny.urdf": TINY_URDF}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def described(files):
    """Gives a robot's settings, our model of it, and MuJoCo's."""

    def read(name):
        model = {"ur5": UR5, "xarm7": files / "xarm7.yaml", "tiny": files / "tiny.yaml"}
        robot = load_settings(robot=str(model.get(name, name))).robot
        return robot, robot_model(robot), MujocosReading(on_disk(robot.urdf), robot.mount.pose)

    return read


def on_disk(address):
    return address.replace("package://example-robot-data", str(assets.ROBOTS.folder()))


def postures(arm, count):
    limits = arm.kinematics.lower, arm.kinematics.upper
    return np.random.default_rng(0).uniform(*limits, (count, arm.tool_frame))


def furthest_outside(points, boxes):
    beyond = [np.abs(box.pose.inverse().apply(points)) - box.size / 2 for box in boxes]
    return np.max(beyond, axis=2).min(axis=0).max()


@pytest.mark.parametrize("name", ["baxter", "panda", "ur5", "xarm7", "tiny"])
def test_the_hand_is_where_mujoco_puts_the_flange_and_the_limits_are_the_same(described, name):
    robot, ours, theirs = described(name)
    for side, arm in ours.arms.items():
        flange, turn = robot.arms[side].flange, np.radians(robot.arms[side].turn_deg)
        for angles in postures(arm, 20):
            theirs.turn(flange, angles)
            hand = theirs.pose(flange) @ Pose.at((0, 0, 0), Z * turn)
            assert np.allclose(arm.hand_pose(angles).matrix, hand.matrix, atol=1e-8)
        joints = theirs.joints_to(flange)
        is_limited = theirs.model.jnt_limited[joints].astype(bool)
        ranges = np.column_stack([arm.kinematics.lower, arm.kinematics.upper])
        assert np.allclose(ranges[is_limited], theirs.model.jnt_range[joints][is_limited])
        assert (np.ptp(ranges[~is_limited], axis=1) >= 2 * np.pi).all()


def test_the_pandas_pads_are_where_frankas_published_parameters_put_them(described):
    """These are the modified Denavit-Hartenberg a, d and alpha of the Franka Control Interface's
    manual, and its default transform from the flange to the end effector."""
    arm, right = described("panda")[1].arms["main"], np.pi / 2
    rows = [
        (0, 0.333, 0), (0, 0, -right), (0, 0.316, right), (0.0825, 0, right),
        (-0.0825, 0.384, -right), (0, 0, right), (0.088, 0, right), (0, 0.107 + 0.1034, 0),
    ]  # fmt: skip
    for angles in postures(arm, 20):
        pose = Pose()
        for (a, d, alpha), angle in zip(rows, [*angles, -np.pi / 4], strict=True):
            pose = pose @ Pose.at(X * a, X * alpha) @ Pose.at(Z * d, Z * angle)
        pads = arm.kinematics.forward(angles) @ Pose.at(arm.gripper.pad_centre)
        assert np.allclose(pads.matrix, pose.matrix, atol=1e-6)


def visual_points(theirs, names):
    """Gives the vertices of some links' visual meshes, in the base frame."""
    points = []
    for name in names:
        for visual in theirs.tree.iterfind(f"link[@name='{name}']/visual[geometry]"):
            if (mesh := visual.find("geometry/mesh")) is not None:
                origin = next((each.attrib for each in visual.iter("origin")), {})
                xyz, rpy = (np.array(origin.get(k, "0 0 0").split(), float) for k in ("xyz", "rpy"))
                vertices = trimesh.load_mesh(on_disk(mesh.get("filename"))).vertices
                scale = np.array(mesh.get("scale", "1 1 1").split(), float)
                points.append((theirs.pose(name) @ Pose.from_rpy(xyz, rpy)).apply(vertices * scale))
    return np.vstack(points)


@pytest.mark.parametrize("name", ["baxter", "panda", "ur5", "xarm7"])
def test_the_planners_boxes_cover_the_meshes_from_the_base_to_the_flange(described, name):
    robot, ours, theirs = described(name)
    side, arm = next(iter(ours.arms.items()))
    theirs.turn(flange := robot.arms[side].flange, angles := postures(arm, 1)[0])
    body, names = theirs.model.body(flange), []
    while body.parentid[0]:
        names.append((body := theirs.model.body(body.parentid[0])).name)
    points = visual_points(theirs, names)
    assert len(points) > 5000
    assert furthest_outside(points, arm.boxes(angles, 1.0) + ours.body) < 1e-4


@pytest.mark.parametrize("opening", [0, 1])
def test_the_panda_hands_boxes_cover_the_hand_of_frankas_urdf(described, opening):
    _, ours, theirs = described("panda")
    arm, margin = ours.arms["main"], load_settings().motion.hand_margin
    for number in (1, 2):
        theirs.data.joint(f"panda_finger_joint{number}").qpos = 0.04 * opening
    theirs.turn("panda_link8", arm.ready)
    points = visual_points(theirs, ["panda_hand", "panda_leftfinger", "panda_rightfinger"])
    assert furthest_outside(points, arm.boxes(arm.ready, opening)) < margin


def test_boxes_cylinders_and_spheres_are_covered(described):
    robot, ours, theirs = described("tiny")
    arm, model, data = ours.arms["only"], theirs.model, theirs.data
    theirs.turn("tip", angles := postures(arm, 1)[0])
    rays = np.random.default_rng(0).normal(size=(300, 3))
    rims = rays * (1, 1, 0) / np.linalg.norm(rays[:, :2], axis=1)[:, None]
    assert model.ngeom == 8
    for kind, size, centre, axes in zip(
        model.geom_type, model.geom_size, data.geom_xpos, data.geom_xmat, strict=True
    ):
        surface = {
            mujoco.mjtGeom.mjGEOM_BOX: np.array(list(product((-1, 1), repeat=3))) * size,
            mujoco.mjtGeom.mjGEOM_CYLINDER: rims * size[0] + np.sign(rays) * Z * size[1],
            mujoco.mjtGeom.mjGEOM_SPHERE: rays / np.linalg.norm(rays, axis=1)[:, None] * size[0],
        }[mujoco.mjtGeom(kind)]
        points = (robot.mount.pose @ Pose(axes.reshape(3, 3), centre)).apply(surface)
        assert furthest_outside(points, arm.boxes(angles, 1.0) + ours.body) < 0.001


def test_an_arm_with_no_inertias_is_simulated_and_goes_where_it_is_sent(files):
    setup = SimulatedSetup(load_settings(robot=str(files / "tiny.yaml")))
    arm = robot_model(setup.settings.robot).arms["only"]
    with closing(setup.simulate(World(setup.settings, setup.rig, 0))) as simulation:
        simulation.command("only", goal := arm.ready + 0.1)
        simulation.sleep(1.5)
        wanted = arm.kinematics.forward(goal + setup.rig.joint_offsets["only"])
        assert simulation.tool_pose("only").distance_to(wanted) < 0.001


@pytest.mark.parametrize("name", ["panda", "ur5", "xarm7"])
def test_an_arm_with_no_ready_angles_waits_with_its_hand_down_at_the_ready_position(
    described, name
):
    robot, ours, theirs = described(name)
    arm, spec = ours.arms["main"], robot.arms["main"]
    theirs.turn(spec.flange, arm.ready)
    flange = theirs.pose(spec.flange)
    assert flange.rotation[2, 2] == pytest.approx(-1)
    assert flange.apply(Z * spec.hand.length) == pytest.approx(robot.ready_position, abs=0.005)


READY = "[0.1, 0.2, 0.3, 0.1, 0.2, 0.3]"
HAND = "{gaps: [0.01, 0.09], length: 0.15, palm: [0.06, 0.12, 0.07]}"
MISTAKES = {
    "misspelt flange": ("flange: tip", "flange: tipp", "Did you mean 'tip'"),
    "flange at the elbow": ("flange: tip", "flange: c", "six or seven joints"),
    "xacro file": ("tiny.urdf", "tiny.urdf.xacro", "xacro"),
    "xacro's variables": ('"0 0 0.13"', '"0 0 ${reach}"', "xacro"),
    "missing URDF": ("tiny.urdf", "absent.urdf", "absent.urdf"),
    "no XML": ("</robot>", "", "not a URDF"),
    "missing package": (BOX, '<mesh filename="package://my_arm/a.stl"/>', "packages: {my_arm"),
    "missing mesh": (BOX, '<mesh filename="meshes/absent.stl"/>', "absent.stl"),
    "damaged mesh": (BOX, '<mesh filename="tiny.yaml"/>', "no mesh that can be read"),
    "mesh in mm": (BOX, '<mesh filename="in_mm.stl"/>', "`scale`"),
    "box in mm": (BOX, '<box size="60 50 200"/>', "metres"),
    "joint in mm": ('"0 0 0.13"', '"0 0 130"', "metres"),
    "mount in mm": ("[0.05, -0.1, 0.02]", "[50, -100, 20]", "metres"),
    "arm on the table": ("[0.05, -0.1, 0.02]", "[0.6, 0, -0.1]", "bare_to"),
    "hand in mm": ("[0.01, 0.09]", "[10, 90]", "hand.gaps"),
    "no limits": (LIMIT, "", "<limit>"),
    "axis of no length": ('"0 -2 0"', '"0 0 0"', "axis"),
    "ready in degrees": (READY, "[0, 45, 90, 0, 45, 0]", "radians"),
    "seven ready angles": (READY, "[0, 0, 0, 0, 0, 0, 0]", "needs 6 joint angles"),
    "five ready angles": (READY, "[0, 0, 0, 0, 0]", "ready"),
    "ready of another arm": ("ready: {only", "ready: {left", "Unknown arm 'left'"),
    "unknown hand": (HAND, "pandda", "Did you mean 'panda'"),
    "hand shorter than its palm": ("length: 0.15", "length: 0.05", "flange to the fingertips"),
}


@pytest.mark.parametrize(("right", "wrong", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_in_a_robots_files_exits_2_with_its_cause(cli, files, right, wrong, cause):
    assert (right in TINY) != (right in TINY_URDF)
    (files / "tiny.yaml").write_text(TINY.replace(right, wrong))
    for name in ("tiny.urdf", "tiny.urdf.xacro"):
        (files / name).write_text(TINY_URDF.replace(right, wrong))
    trimesh.creation.box((60, 50, 200)).export(files / "in_mm.stl")
    ending = cli("--task", "pick_place", "--dry-run", "--robot", files / "tiny.yaml")
    assert (ending.status, ending.out) == (2, "")
    assert cause in " ".join(ending.err.split())


def test_a_package_is_found_where_the_robots_file_says(files):
    (files / "elsewhere").mkdir()
    trimesh.creation.box((600, 50, 50)).export(files / "elsewhere/a.stl")
    mesh = '<mesh filename="package://my_arm/a.stl" scale="0.001 0.001 0.001"/>'
    (files / "tiny.urdf").write_text(TINY_URDF.replace(BOX, mesh, 1))
    (files / "tiny.yaml").write_text(TINY + "  packages: {my_arm: elsewhere}")
    (skin,) = robot_model(load_settings(robot=str(files / "tiny.yaml")).robot).body_shape.skins
    diagonal = np.linalg.norm(skin.vertices[:, None] - skin.vertices, axis=2).max()
    assert diagonal == pytest.approx(np.linalg.norm([0.6, 0.05, 0.05]))


@pytest.mark.parametrize(("model", "whose"), [("baxter", "baxter"), (None, "arms left and right")])
def test_another_robots_calibration_is_refused(cli, calibration, tmp_path, model, whose):
    calibration.model_copy(update={"model": model}).save(file := tmp_path / "calibration.yaml")
    ending = cli("--task", "pick_place", "--robot", "panda", "--rig", 1, "--calibration", file)
    assert ending.status == 2 and f"{whose}, and not for this panda" in ending.err


def test_each_robot_keeps_its_own_default_calibration(files):
    robots = "baxter", "panda", UR5, files / "xarm7.yaml"
    setups = [SimulatedSetup(load_settings(robot=str(robot))) for robot in robots]
    assert len({setup.calibration_file for setup in setups}) == len(robots)


def test_the_option_overrides_the_setting_whose_path_starts_at_its_own_file(files):
    (config := files / "own.yaml").write_text("robot: {model: xarm7.yaml}")
    assert load_settings(config).robot.name == "xarm7"
    assert load_settings(config, "panda").robot.name == "panda"


MAKES = re.compile(r"baxter|rethink|panda|franka|\bur5|xarm", re.IGNORECASE)
DOWNLOADED_FOLDER = re.compile(r"robots/\w+_description")


def code_of(file):
    """Gives a file's code without its comments and docstrings."""
    tree = ast.parse(file.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


def test_only_the_drivers_and_the_command_line_name_a_robot():
    """The folders of a download, from which meshes are read whatever the robot, do not count."""
    packages = "grasp_app", "calibration", "tasks", "sim"
    sources = [file for package in packages for file in (ROOT / package).rglob("*.py")]
    naming = {
        file.relative_to(ROOT).as_posix()
        for file in sources
        if MAKES.search(DOWNLOADED_FOLDER.sub("", code_of(file)))
    }
    assert "grasp_app/drivers/choices.py" in naming
    assert not {name for name in naming if not re.match("grasp_app/(drivers|cli)/", name)}
