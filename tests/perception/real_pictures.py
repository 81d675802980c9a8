"""Real photographs of a desk and of hands, changed and scored as the manual says."""

import csv
import json
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.cameras.camera_files import read_camera
from grasp_app.cameras.frames import Frame
from grasp_app.cameras.images import read_channel, read_image
from grasp_app.cameras.sources import stills

THIN = ("pen", "marker", "fork", "knife", "spoon", "scissors")
CABLED = ("monitor", "laptop", "keyboard", "mouse")


def filled(outlines, shape=(480, 640)):
    mask = np.zeros(shape, np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.round(outline).astype(np.int32)], 1)
    return mask > 0


def relit(image, rng):
    """With a tint, a gradient and a cast shadow, each at random."""
    x, y = np.indices(image.shape[1::-1]).transpose(0, 2, 1) / image.shape[1] - 0.5
    angle = rng.uniform(0, 2 * np.pi)
    light = 0.85 + 0.5 * (np.cos(angle) * x + np.sin(angle) * y)
    corners = cv2.convexHull(rng.integers(-100, 700, (5, 2), np.int32))
    shadow = cv2.GaussianBlur(filled([corners]).astype("f4"), (0, 0), rng.uniform(1, 8))
    light *= 1 - rng.uniform(0.3, 0.55) * shadow
    return (image * light[..., None] * rng.uniform(0.7, 1.1, 3)).clip(0, 255).astype(np.uint8)


def recoloured(image, colour):
    """With all that has the hue of skin, or is burnt out to white, in this colour instead."""
    light, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    is_skin = (red > 133) & (red < 170) & (blue > 95) & (blue < 130) | (light > 235)
    share = cv2.GaussianBlur(is_skin.astype("f4"), (0, 0), 1)[..., None]
    painted = light[..., None] / np.median(light[is_skin]) * colour
    return (image + share * (painted - image)).clip(0, 255).astype(np.uint8)


def frames_of(source, every=1):
    """The pictures of a folder that has `camera_info.yaml`, and `rgb` or `video.mp4`."""
    lens = read_camera(source / "camera_info.yaml")
    pictures = source / ("rgb" if (source / "rgb").is_dir() else "video.mp4")
    return [Frame(still.image, lens) for still in list(stills([str(pictures)]))[::every]]


@dataclass
class DeskScore:
    covered: list
    """For each thing that is not thin, whether outlines cover half of it."""
    alone: list
    """For each, whether one outline overlaps it by over half of their union."""
    flagged: int = 0
    bare: int = 0


class Desk:
    def __init__(self, real_data):
        self.folder = real_data / "real/desk"
        self.lens = read_camera(self.folder / "camera_info.yaml")
        self.empty = Frame(read_image(self.folder / "empty_table.jpg"), self.lens)
        self.boxes = json.loads((self.folder / "boxes.json").read_text())
        self.names = sorted(self.boxes)
        self.with_depth = sorted(file.stem for file in self.folder.glob("depth/*"))
        with (self.folder / "label_mapping.csv").open() as rows:
            self._ids = {row["Instance"]: int(row["ID"]) for row in csv.DictReader(rows)}

    def frame(self, name, depth=False):
        metres = read_channel(self.folder / f"depth/{name}.png") / 1000 if depth else None
        return Frame(read_image(self.folder / f"rgb/{name}.jpg"), self.lens, depth=metres)

    def score(self, outlines_by_name):
        score = DeskScore([], [])
        for name, outlines in outlines_by_name.items():
            labels = read_channel(self.folder / f"class_mask/{name}.png")
            each, flagged = [filled([outline]) for outline in outlines], filled(outlines)
            for thing in self.boxes[name]:
                left, top, right, bottom = thing["box_xyxy"]
                mask = filled([[(left, top), (right, top), (right, bottom), (left, bottom)]])
                mask &= labels == self._ids[thing["name"]]
                if mask.any() and not thing["name"].startswith(THIN):
                    score.covered.append(flagged[mask].mean() >= 0.5)
                    score.alone.append(any(2 * (m & mask).sum() > (m | mask).sum() for m in each))
            if not any(thing["name"].startswith(CABLED) for thing in self.boxes[name]):
                bare = cv2.distanceTransform((labels == 0).view("u1"), cv2.DIST_L2, 5) >= 15
                score.bare += bare[40:440, 70:570].sum()
                score.flagged += (bare & flagged)[40:440, 70:570].sum()
        return score
