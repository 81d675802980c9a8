"""Writes docs/api.md from the docstrings. With --check, it only says whether that is up to date."""

import ast
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[1]
Definition = ast.ClassDef | ast.FunctionDef

# Each section lists files, and the names to show from each. `Class:a,b` shows only some members.
SECTIONS = {
    "Connecting": {
        "grasp_app/app/connect.py": "connect Connection",
        "tasks/session.py": "Session View GraspOption Plan Placed",
        "tasks/station.py": "Station:objects,hold,held,now,note,picture",
        "grasp_app/world/state.py": "Hold",
        "grasp_app/record/result.py": "Result:success,believed,harm,operator",
        "grasp_app/errors.py": "InputError TaskError",
    },
    "Finding objects": {
        "grasp_app/perception/detector.py": "Detector:__init__,detect",
        "grasp_app/perception/tracker.py": "Tracker",
        "grasp_app/perception/estimates.py": "Estimate:pose,covariance,score,time,own_pose",
        "grasp_app/cameras/images.py": "read_image",
        "grasp_app/cameras/camera_files.py": "read_camera",
        "grasp_app/geometry.py": "Pose",
    },
    "Plugging in": {
        "grasp_app/perception/plug_in.py": "ObjectDetector ObjectPose",
        "grasp_app/grasping/plug_in.py": "GraspPlanner",
        "grasp_app/robot/gripper.py": "Gripper:gaps,palm_depth",
    },
    "Tasks": {"tasks/machine.py": "Task state"},
    "Skills": {
        "tasks/skills/look.py": "survey instances still_there",
        "tasks/skills/search.py": "search_for",
        "tasks/skills/finding.py": "from_wrist",
        "tasks/skills/pick.py": "choose fetch plan reach align line_up approach close lift "
        "withdraw clear_off",
        "tasks/skills/space.py": "park",
        "tasks/skills/goals.py": "goal_poses",
        "tasks/skills/place.py": "put_down put_back carry lower release confirm",
        "tasks/skills/moves.py": "Mover:__init__,plan,make,put_all_back",
        "tasks/skills/watch.py": "Watcher",
        "tasks/skills/meet.py": "wait_for close_in back_off",
    },
}
INTRODUCTION = """# API reference

`python docs/make_api.py` writes this page from the docstrings.
[From Python](python.md) is the guide.
Lengths are in metres, angles in radians and times in seconds, unless a name says otherwise.
"""


def page() -> Iterator[str]:
    yield INTRODUCTION
    for title, files in SECTIONS.items():
        yield f"## {title}\n"
        for file, names in files.items():
            body = ast.parse((ROOT / file).read_text(encoding="utf-8")).body
            found = {node.name: node for node in body if isinstance(node, Definition)}
            for name, _, members in (each.partition(":") for each in names.split()):
                yield f"### `{file.removesuffix('.py').replace('/', '.')}.{name}`\n"
                yield from describe(found[name], members.split(",") if members else [])


def describe(node: Definition, members: list[str]) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        yield f"```python\n{signature(node)}\n```\n"
    if text := ast.get_docstring(node):
        yield text + "\n"
    if isinstance(node, ast.ClassDef):
        rows = [row for name, row in members_of(node) if name in members or not members]
        yield from ["\n".join(rows) + "\n"] if rows else []


def members_of(node: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Yields the name and the line of each public field and method."""
    for member, after in pairwise([*node.body, ast.Pass()]):
        if isinstance(member, ast.FunctionDef):
            name, code, text = member.name, signature(member), ast.get_docstring(member)
        elif isinstance(member, ast.AnnAssign):
            name = ast.unparse(member.target)
            code = f"{name}: {ast.unparse(member.annotation)}"
            text = ast.get_docstring(ast.Module([after], []))
        else:
            continue
        if not name.startswith("_") or (text and name in ("__init__", "__call__")):
            yield name, f"- `{code}`" + (f"\n  {' '.join(text.split())}" if text else "")


def signature(node: ast.FunctionDef) -> str:
    returns = ast.unparse(node.returns) if node.returns else "None"
    if any(ast.unparse(each).endswith("property") for each in node.decorator_list):
        return f"{node.name}: {returns}"
    arguments = ast.unparse(node.args).removeprefix("self").removeprefix("cls").lstrip(", ")
    return f"{node.name}({arguments}) -> {returns}"


if __name__ == "__main__":
    target, text = ROOT / "docs/api.md", "\n".join(page())
    if "--check" not in sys.argv:
        target.write_text(text, encoding="utf-8")
    elif target.read_text(encoding="utf-8") != text:
        sys.exit("docs/api.md is out of date. Run `python docs/make_api.py`.")
