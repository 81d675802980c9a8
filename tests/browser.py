"""Drives the system's Chromium, as an operator would."""

import io
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 720}
expect.set_options(timeout=120_000)  # A busy machine is slow, and no test is timed.


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@contextmanager
def visiting(browser, address):
    """Gives a page at a desktop's width. No script on it may fail."""
    errors, context = [], browser.new_context(viewport=DESKTOP)
    context.set_default_timeout(120_000)
    context.on("weberror", lambda failure: errors.append(failure.error))
    try:
        (page := context.new_page()).goto(address)
        yield page
    finally:
        context.close()
    assert not errors


def fits_a_phone(page):
    """Narrows the page, and says whether it does without scrolling sideways."""
    page.set_viewport_size(PHONE)
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def scene_pixels(page):
    """Gives the 3-D view's red, green and blue, once it has been drawn."""
    page.wait_for_function("view.shown && !view.pending")
    picture = Image.open(io.BytesIO(page.locator("#scene").screenshot())).convert("RGB")
    return np.asarray(picture, int).T


def click_in_scene(page, point):
    """Clicks where the 3-D view shows a point of the base frame."""
    page.wait_for_function("view.shown && !view.pending")
    x, y = page.evaluate("point => view.project(point)", list(point))
    page.locator("#scene").click(position={"x": x, "y": y})
