"""The DOPE paper's distractors: plain solids, about 10 cm across."""

import numpy as np
import trimesh
from trimesh import creation

from grasp_app.objects.meshes import split_at_creases


def primitives() -> list[trimesh.Trimesh]:
    """Makes a cone, a pyramid, a sphere, a cylinder, a cube, part of a torus, and an arrow."""
    ring = np.linspace(0, 2 * np.pi, 13)
    tube = np.column_stack([0.05 + 0.014 * np.cos(ring), 0.014 * np.sin(ring)])
    arrow = np.array([[0, 0], [0.012, 0], [0.012, 0.09], [0.03, 0.09], [0, 0.14]])
    solids = [
        creation.cone(0.045, 0.11),
        creation.cone(0.06, 0.09, sections=4),
        creation.icosphere(2, 0.04),
        creation.cylinder(0.03, 0.11),
        creation.box((0.07, 0.07, 0.07)),
        creation.revolve(tube, 1.4 * np.pi, sections=18),
        creation.revolve(arrow),
    ]
    return [split_at_creases(solid) for solid in solids]
