"""People for training pictures: MakeHuman's body in any build, pose, skin and clothes.

The simulator's people are another model, so that its runs test what was learnt.
"""

import gzip
import json
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from grasp_app.files import assets
from grasp_app.geometry import Array, Pose, X, Y, Z, rotation_between, unit
from grasp_app.objects.meshes import Mesh
from sim.synthetic.supplies import Random, log_uniform, one_of

_FINGERS = ("index", "middle", "ring", "pinky")
_SKINS = np.array([[245, 205, 185], [215, 160, 125], [150, 100, 70], [55, 36, 28]])
"""RGB, from the palest to the darkest."""
_DOLLS = 0.25
"""The share of people with smooth, round limbs, as in thick gloves and padded sleeves."""
_FROM_MAKEHUMAN = 0.1 * np.array([Z, X, Y])
"""Its decimetres, with y up and z ahead, to metres with x ahead and z up."""


@dataclass(frozen=True, eq=False)
class Human:
    """A standing person who faces +x, as meshes of one material each."""

    arms: list[Mesh]
    """The hands and the forearms, bare or clothed."""
    rest: list[Mesh]
    fingertips: Array
    """(5, 3), of the hand that reaches out."""
    palm_normal: Array
    """The direction that the palm of that hand faces."""


@dataclass(frozen=True, eq=False)
class _Model:
    """MakeHuman's body at rest. Its vertices include small cubes that mark the joints."""

    builds: Array
    """(builds, vertices, 3)."""
    faces: Array
    bones: dict[str, tuple[str, slice, slice]]
    """Each bone's parent, and the vertices that mark its head and its tail. Parents come first."""
    weights: Array
    """(vertices, bones): how much each vertex follows each bone."""

    def share(self, *prefixes: str) -> Array:
        """How much each vertex follows the bones whose names start so."""
        return np.asarray(self.weights @ [name.startswith(prefixes) for name in self.bones])


def random_human(rng: Random) -> Human:
    """A person who reaches out with one hand, which is open, closed or anything between."""
    model = _model()
    rest = np.tensordot(rng.dirichlet(np.full(len(model.builds), 0.3)), model.builds, 1)
    rest *= rng.uniform(0.92, 1.1)
    heads = {name: rest[head].mean(axis=0) for name, (_, head, _) in model.bones.items()}
    tails = {name: rest[tail].mean(axis=0) for name, (_, _, tail) in model.bones.items()}
    reaching, other = rng.permutation(["l", "r"])
    turns = _arm_turns(rng, heads, tails, reaching, is_reaching=True)
    turns |= _arm_turns(rng, heads, tails, other, is_reaching=rng.random() < 0.3)
    turns["spine_01"] = Pose.at((0, 0, 0), rng.normal((0, 0.15, 0), 0.15)).rotation
    poses = {"Root": Pose()}
    for name, (parent, _, _) in model.bones.items():
        turn = turns.get(name, np.eye(3))
        poses[name] = poses[parent] @ Pose(turn, heads[name] - turn @ heads[name])

    # Metres up the arm from the wrist. The trunk counts as further than any sleeve ends.
    from_wrist = np.linalg.norm(rest[:, None] - [heads["hand_l"], heads["hand_r"]], axis=2)
    is_hand = model.share("hand", "thumb", *_FINGERS) > 0.5
    up_arm = np.where(model.share("lowerarm", "upperarm") > 0.5, from_wrist.min(axis=1), 1.0)
    up_arm[is_hand] = 0
    is_head, is_leg = model.share("head", "neck") > 0.5, rest[:, 2] < heads["pelvis"][2] + 0.05
    is_leg &= up_arm == 1
    is_clothed = (up_arm > one_of(rng, [0.01, 0.04, 0.12, 0.25, 0.36, 0.36])) & ~is_head
    is_gloved = (up_arm < rng.uniform(0.01, 0.1)) & (rng.random() < 0.3) & ~is_clothed
    is_hair = is_head & ((rest - heads["head"]) @ [-0.8, 0, 1] > 0)
    looseness = rng.uniform(0.004, 0.02) * (is_clothed | is_hair)
    looseness += rng.uniform(0, 0.003) * (is_gloved | is_hand)
    is_doll = rng.random() < _DOLLS
    looseness *= 1.2 if is_doll else _folds(rng, rest)
    rest = _as_tubes(rng, rest, heads, tails) if is_doll else rest
    bulges = Mesh.plain(rest, model.faces).normals * looseness[:, None]
    matrices = np.array([poses[name].matrix[:3] for name in model.bones]).reshape(-1, 12)
    blended = (model.weights @ matrices).reshape(-1, 3, 4)
    vertices = np.einsum("vij,vj->vi", blended[..., :3], rest + bulges) + blended[..., 3]

    paints = [_skin(rng), _cloth(rng), _cloth(rng), _mottled(rng, rng.uniform(0, 255, 3), 0.03)]
    paints.append(_mottled(rng, _SKINS[2] * rng.uniform(0.1, 0.8), 0.2))
    if is_doll:
        paints[1] = _mottled(rng, rng.uniform(20, 220, 3), 0)
        paints = [cv2.resize(paint, (2, 2), interpolation=cv2.INTER_AREA) for paint in paints]
    material = np.select([is_hair, is_gloved, is_leg, is_clothed], [4, 3, 2, 1])[model.faces[:, 0]]
    is_arm = up_arm[model.faces[:, 0]] < 0.3

    def meshes(among: Array) -> list[Mesh]:
        return [
            _part(vertices, model.faces[among & (material == index)], paints[index])
            for index in np.unique(material[among])
        ]

    tips = [f"{finger}_03_{reaching}" for finger in ("thumb", *_FINGERS)]
    return Human(
        meshes(is_arm),
        meshes(~is_arm),
        np.array([poses[name].apply(tails[name]) for name in tips]),
        poses[f"hand_{reaching}"].rotation @ _palm_normal(heads, reaching),
    )


def _palm_normal(heads: dict[str, Array], side: str) -> Array:
    index, pinky = (heads[f"{name}_01_{side}"] - heads[f"hand_{side}"] for name in _FINGERS[::3])
    return unit(np.cross(index, pinky)) * (1 if side == "l" else -1)


def _arm_turns(
    rng: Random, heads: dict[str, Array], tails: dict[str, Array], side: str, is_reaching: bool
) -> dict[str, Array]:
    """Each bone's rotation about its head, for one arm and its fingers. Angles are radians."""

    def along(bone: str) -> Array:
        return unit(tails[f"{bone}_{side}"] - heads[f"{bone}_{side}"])

    def about(vector: Array) -> Array:
        return Pose.at((0, 0, 0), vector).rotation

    outward, palm = (1 if side == "l" else -1), _palm_normal(heads, side)
    upper = rng.normal((0.8, 0.3, -0.6), 0.35) if is_reaching else rng.normal((0, 0.25, -1), 0.1)
    lower = rng.normal((1, -0.1, -0.1), 0.4) if is_reaching else rng.normal((0.2, 0, -1), 0.2)
    shoulder = rotation_between(along("upperarm"), upper * (1, outward, 1))
    elbow = rotation_between(along("lowerarm"), shoulder.T @ (lower * (1, outward, 1)))
    twist = along("lowerarm") * rng.normal(0, 0.5)
    turns = {
        "upperarm": shoulder,
        "lowerarm": elbow @ about(twist),
        "hand": about(twist + rng.normal(0, 0.25, 3)),
    }
    curl, spread = rng.triangular(-0.25, 0.2, 1.2), rng.uniform(-0.12, 0.16)
    stiffness = one_of(rng, [1, 1, 1, 0.2])  # Fingers may also bend at the knuckles alone.
    for place, finger in enumerate(_FINGERS):
        own_curl = curl + rng.normal(0, one_of(rng, [0.05, 0.05, 0.35]))
        for joint in ("01", "02", "03"):
            bend = np.clip(own_curl + rng.normal(0, 0.12), -0.25, 1.4)
            bend *= 1 if joint == "01" else stiffness
            turns[f"{finger}_{joint}"] = about(np.cross(along(f"{finger}_{joint}"), palm) * bend)
        turns[f"{finger}_01"] @= about(palm * outward * spread * (place - 1.5))
    for joint in ("01", "02", "03"):
        bend = np.cross(along(f"thumb_{joint}"), palm) * rng.normal(0.3 * curl, 0.25)
        turns[f"thumb_{joint}"] = about(bend + rng.normal(0, 0.15, 3))
    return {f"{bone}_{side}": turn for bone, turn in turns.items()}


def _as_tubes(rng: Random, rest: Array, heads: dict[str, Array], tails: dict[str, Array]) -> Array:
    """The body's vertices, moved onto a round tube about each bone but the palms."""
    tubes = rest.copy()
    for name, weights in zip(_model().bones, _model().weights.T, strict=True):
        if name.startswith(("hand", "clavicle")) or not (weights > 0.5).any():
            continue
        own, bone = weights > 0, tails[name] - heads[name]
        offsets = rest[own] - heads[name]
        offsets -= np.outer(np.clip(offsets @ bone / (bone @ bone), 0, 1), bone)
        radius = np.median(np.linalg.norm(offsets[weights[own] > 0.5], axis=1))
        radius *= rng.uniform(0.9, 1.15)
        tubes[own] += weights[own, None] * (unit(offsets) * radius - offsets)
    return tubes


def _folds(rng: Random, points: Array) -> Array:
    """A wavy factor about one, which wrinkles cloth."""
    waves = np.sin(points @ rng.normal(0, 60, (3, 8)) + rng.uniform(0, 7, 8))
    return np.asarray(np.maximum(1 + rng.uniform(0, 0.3) * waves.sum(axis=1), 0.2))


def _skin(rng: Random) -> Array:
    """Any natural tone, or now and then any colour, so that the shape is what gets learnt."""
    tone = rng.uniform(0, len(_SKINS) - 1)
    colour = np.array([np.interp(tone, range(len(_SKINS)), levels) for levels in _SKINS.T])
    colour = one_of(rng, [colour] * 6 + [rng.uniform(10, 255, 3), np.full(3, 255.0)])
    return _mottled(rng, colour * np.exp(rng.normal(0, 0.04, 3)), rng.uniform(0, 0.08))


def _cloth(rng: Random) -> Array:
    colour = log_uniform(rng, 20, 255) * np.exp(rng.normal(0, one_of(rng, [0.05, 0.5]), 3))
    cloth = _mottled(rng, colour, rng.uniform(0, 0.1))
    if rng.random() < 0.2:
        cloth[np.arange(len(cloth)) % rng.integers(6, 16) < 3] = rng.integers(256, size=3)
    return cloth


def _mottled(rng: Random, colour: Array, strength: float) -> Array:
    blotches = sum(cv2.resize(rng.normal(size=(n, n)), (128, 128)) for n in (8, 30, 100))
    shade = np.exp(strength * np.multiply.outer(blotches, (0.7, 1, 1)))
    return np.asarray(np.clip(colour * shade, 0, 255), np.uint8)


def _part(vertices: Array, faces: Array, paint: Array) -> Mesh:
    used, renumbered = np.unique(faces, return_inverse=True)
    return Mesh.plain(vertices[used], renumbered.reshape(-1, 3)).painted(paint)


@cache
def _model() -> _Model:
    folder = assets.HUMANS.folder()
    lines = [line.split() for line in (folder / "3dobjs/base.obj").read_text().splitlines()]
    base = np.array([line[1:] for line in lines if line[:1] == ["v"]], float)
    quads = np.array(
        [[int(each.split("/")[0]) - 1 for each in line[1:]] for line in lines if line[:1] == ["f"]]
    )
    groups = json.loads((folder / "mesh_metadata/basemesh_vertex_groups.json").read_text())
    quads = quads[quads.max(axis=1) <= groups["body"][0][1]]
    builds = []
    for file in sorted(folder.glob("targets/macrodetails/[ac]*-young.target.gz")):
        with gzip.open(file, "rt") as stream:
            offsets = np.loadtxt(stream)
        builds.append(base.copy())
        builds[-1][offsets[:, 0].astype(int)] += offsets[:, 1:]

    def cube(end: dict[str, str]) -> slice:
        first, last = groups[end["cube_name"]][0] if "cube_name" in end else (0, 0)
        return slice(first, last + 1)

    rig = json.loads((folder / "rigs/standard/rig.game_engine.json").read_text())
    names = ["Root"]
    for parent in names:
        names += [name for name, bone in rig.items() if bone["parent"] == parent]
    bones = {n: (rig[n]["parent"], cube(rig[n]["head"]), cube(rig[n]["tail"])) for n in names[1:]}
    listed = json.loads((folder / "rigs/standard/weights.game_engine.json").read_text())["weights"]
    weights = np.zeros((len(base), len(bones)))
    for column, name in enumerate(bones):
        for vertex, weight in listed[name]:
            weights[vertex, column] = weight
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-6)
    faces = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    return _Model(np.array(builds) @ _FROM_MAKEHUMAN.T, faces, bones, weights)
