"""Reads STEP, the CAD exchange format, by having OpenCASCADE turn it into a GLB."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from grasp_app.errors import InputError
from grasp_app.geometry import Z
from grasp_app.objects.modelling.gltf_files import read_gltf
from grasp_app.objects.modelling.parts import Assembly

_TIMEOUT = 300  # s allowed for the conversion. A part that a hand can lift takes a few.
_CONVERT = """import sys, cascadio
cascadio.step_to_glb(*sys.argv[1:], tol_linear=0.1, tol_angular=0.2, merge_primitives=False)"""
"""The converting program, whose facets lie within 0.1 mm and 0.2 rad of the true surface."""


def read_step(file: Path, content: bytes, coloured: bool) -> Assembly:
    if not find_spec("cascadio"):
        raise InputError(
            f"{file} is a STEP file, which needs the 'step' extra: in a checkout, "
            "`pip install '.[step]'`. Or export it as GLB or STL."
        )
    with tempfile.TemporaryDirectory() as folder:
        step, glb = Path(folder, "part.step"), Path(folder, "part.glb")
        step.write_bytes(content)
        try:
            # In a process of its own, since it prints to standard output and may crash on damage.
            command = [sys.executable, "-c", _CONVERT, str(step), str(glb)]
            ending = subprocess.run(command, capture_output=True, timeout=_TIMEOUT, cwd=folder)
        except subprocess.TimeoutExpired as error:
            raise InputError(f"{file} takes too long to read. Export it as GLB or STL.") from error
        if ending.returncode or not glb.is_file():
            raise ValueError("OpenCASCADE finds no shape in it")
        return replace(read_gltf(file, glb.read_bytes(), coloured), up=Z, in_metres=True)
