"""Colours a shape from the photographs that it was carved from."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from grasp_app.geometry import Array, unit
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.modelling.atlas import SIDES, straight_on, wrapped
from grasp_app.objects.modelling.carving import Photograph
from grasp_app.objects.raster import draw

_PIXELS = 256  # Along each side's picture: about what a photograph has across the thing.
_SPREAD = 12  # Pixels over which a colour is carried into what was not seen.
_DEPTH_SLACK = 0.004  # m behind the nearest surface within which a point counts as seen.
_SQUARENESS = (
    12  # The power of the cosine by which views count: the squarest few, so as not to blur.
)


def textured(shape: Mesh, photographs: Sequence[Photograph]) -> Mesh:
    """What no photograph shows, such as the underside, takes the mean colour of the rest."""
    drawings = [draw(shape, *straight_on(shape, side, _PIXELS)) for side in SIDES]
    points, normals = (
        np.vstack([drawing.spread(values)[drawing.mask] for drawing in drawings])
        for values in (shape.vertices, shape.normals)
    )
    sums = sum(_weighted_colours(shape, each, points, normals) for each in photographs)
    sides = np.zeros((len(SIDES), _PIXELS, _PIXELS, 4))
    sides[np.array([drawing.mask for drawing in drawings])] = sums
    usual = sides[..., :3].sum(axis=(0, 1, 2)) / sides[..., 3].sum()
    return wrapped(
        shape, {name: _filled(side, usual) for name, side in zip(SIDES, sides, strict=True)}
    )


def _weighted_colours(shape: Mesh, photograph: Photograph, points: Array, normals: Array) -> Array:
    """Gives each point's colour times a weight, and then that weight."""
    pose, (index, tells) = photograph.camera_from_ground, photograph.pixels(points)
    drawing = draw(shape, pose, photograph.lens)
    inner = ndimage.binary_erosion(drawing.mask, iterations=2).ravel()[index]
    tells &= inner & (pose.apply(points)[:, 2] < drawing.depth.ravel()[index] + _DEPTH_SLACK)
    facing = (unit(pose.inverse().position - points) * normals).sum(axis=1).clip(0) * tells
    colours = np.column_stack([photograph.image.reshape(-1, 3)[index], np.ones(len(index))])
    return np.asarray(colours * (facing**_SQUARENESS * (facing > 0.15))[:, None])


def _filled(sums: Array, usual: Array) -> Array:
    unseen = sums[..., 3] == 0
    if unseen.mean() > 0.9:
        return np.full((*unseen.shape, 3), usual, np.uint8)
    distances, nearest = ndimage.distance_transform_edt(unseen, return_indices=True)
    colours = (sums[..., :3] / np.maximum(sums[..., 3:], 1e-30))[tuple(nearest)]
    return np.where(distances[..., None] < _SPREAD, colours, usual).round().astype(np.uint8)
