"""Writes results for DOPE's `evaluate.py`, which looks for each at its annotation's own path."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.images import IMAGE_SUFFIXES, images_in
from grasp_app.cameras.live import is_live
from grasp_app.cameras.sources import Still, split_choice
from grasp_app.datasets.dope_json import classes_beside, is_inference, write_inference
from grasp_app.errors import InputError
from grasp_app.files.folders import refuse_unrelated
from grasp_app.perception.estimates import Estimate

_CHANNELS = (".depth", ".depth16", ".cs", ".is", ".seg")
"""NDDS keeps depth maps and masks beside each picture, as `000000.depth.png` and the like."""


class DopeResults:
    """Writes a JSON file for each picture, in folders that mirror those of the pictures."""

    def __init__(
        self, sources: Sequence[str], out: Path, classes: Mapping[str, str], depth: Path | None
    ) -> None:
        self._out = out
        self.classes = dict(classes)
        """The class to write for each object, by our name for it."""
        skipped = {folder.resolve() for folder in (out, depth) if folder}
        given = [split_choice(source) for source in sources]
        found = [(name, pixels) for source, pixels in given for name in _expand(source, skipped)]
        self.sources = [f"{pixels}:{name}" if pixels else name for name, pixels in found]
        """The given sources, with each folder replaced by the pictures at any depth in it."""
        paths = (_path(source) for source, _ in given)
        root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
        self._stems = {name: _path(name).relative_to(root).with_suffix("") for name, _ in found}
        _refuse_namesakes(self._stems)
        self.files = [file for each in self._stems.items() for file in _results(out, *each)]
        """The results of an earlier run on these sources, within `out`."""
        for file in self.files:
            refuse_unrelated(out / file, "a result of --dope-json", is_inference)

    def write(self, still: Still, estimates: Iterable[Estimate], lens: Intrinsics) -> None:
        """Writes one picture's results.

        Classes are spelled as annotated, as DOPE compares exactly.
        """
        if still.stream:
            file = self._out / f"{self._stems[still.stream]}-{still.name.rpartition('#')[2]}.json"
        else:
            file = self._out / f"{self._stems[still.name]}.json"
            self.classes |= classes_beside(Path(still.name))
        write_inference(file, estimates, lens, self.classes)


def _path(source: str) -> Path:
    """Makes a source's path absolute, without resolving links."""
    name = source.replace(":", "") if is_live(source) else source
    return Path(os.path.normpath(Path.cwd() / name))


def _expand(source: str, skipped: set[Path]) -> list[str]:
    if not (path := Path(source)).is_dir():
        return [str(path)]
    if not (pictures := [str(file) for file in _pictures_under(path, set(skipped))]):
        raise InputError(f"{path} holds no pictures.")
    return pictures


def _pictures_under(folder: Path, skipped: set[Path]) -> Iterator[Path]:
    skipped.add(folder.resolve())  # A link may lead back here.
    yield from (file for file in images_in(folder) if not file.stem.endswith(_CHANNELS))
    for inner in sorted(folder.glob("[!.]*")):
        if inner.is_dir() and inner.resolve() not in skipped:
            yield from _pictures_under(inner, skipped)


def _results(out: Path, source: str, stem: Path) -> list[str]:
    """Lists the result files that `out` already has for a picture, or for a video's frames."""
    is_picture = Path(source).suffix.lower() in IMAGE_SUFFIXES
    pattern = glob.escape(str(stem)) + (".json" if is_picture else "-[0-9]*.json")
    return glob.glob(pattern, root_dir=out)  # noqa: PTH207


def _refuse_namesakes(stems: Mapping[str, Path]) -> None:
    owners: dict[Path, str] = {}
    for source, stem in stems.items():
        if (owner := owners.setdefault(stem, source)) != source:
            raise InputError(f"{owner} and {source} would both be written as {stem}.json.")
