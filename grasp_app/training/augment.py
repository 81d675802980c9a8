"""Degrades a rendered picture in the ways that real cameras do."""

import cv2
import numpy as np

from grasp_app.geometry import Array


def degrade(rng: np.random.Generator, image: Array) -> Array:
    """Applies a random exposure, tint, haze, saturation, blur, sharpening, noise and JPEG loss."""
    exposure = rng.uniform(
        *rng.choice([(0.25, 0.6), (0.7, 1.25), (1.25, 1.7)], p=[0.2, 0.73, 0.07])
    )
    gain = exposure * np.exp(rng.normal(0, rng.choice([0.04, 0.14]), 3))
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22))
    haze = rng.uniform(-0.05, 0.12) * exposure
    curve = np.clip((levels * (gain - haze) + haze) * 255, 0, 255).astype(np.uint8)
    saturation = rng.uniform(0.55, 1.25) if rng.random() < 0.96 else 0.0
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15])
    image = cv2.LUT(cv2.transform(image, mixing), curve[None])
    if rng.random() < 0.6:
        image = cv2.GaussianBlur(image, (0, 0), rng.triangular(0.4, 0.6, 2.0))
    if rng.random() < 0.12:
        streak = np.zeros((9, 9), np.float32)
        x, y = rng.integers(9, size=2).tolist()
        cv2.line(streak, (x, y), (8 - x, 8 - y), 1)
        image = cv2.filter2D(image, -1, streak / streak.sum())
    noise = rng.standard_normal(image.shape, np.float32) * np.float32(rng.triangular(0, 2, 9))
    image = np.clip(image + noise, 0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        image = cv2.addWeighted(image, 1.8, cv2.GaussianBlur(image, (0, 0), 1.5), -0.8, 0)
    if rng.random() < 0.4:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])
        image = np.asarray(cv2.imdecode(encoded[1], cv2.IMREAD_COLOR))
    return image
