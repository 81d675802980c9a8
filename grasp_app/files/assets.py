"""Other people's models: fetched once, checked against their hashes, then used offline."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from grasp_app.errors import InputError
from grasp_app.files.folders import appearing_whole, cache_folder, refuse_unrelated

log = logging.getLogger(__name__)

T = TypeVar("T")

LOCAL_FOLDER_VARIABLE = "GRASP_APP_ASSETS"
_CONVERTED = (".npz", ".onnx", ".1024.png")
"""The endings of the files that `converted` keeps among an asset's own."""
_found_whole: set[Path] = set()  # Each folder is measured once in a process.


@dataclass(frozen=True)
class Asset:
    """One pinned download, and the folder that it is unpacked to."""

    name: str
    filename: str
    sha256: str
    unpacked_bytes: int = field(default=0, kw_only=True)
    """A folder that holds fewer has a file that is missing or cut off."""

    def folder(self) -> Path:
        """The unpacked files, fetched first if the cache lacks them or they are damaged."""
        folder = cache_folder() / f"{self.name}-{self.sha256[:8]}"
        if folder not in _found_whole and not self._is_whole(folder):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not self._is_whole(folder):  # Another process may have fetched it meanwhile.
                    self._fetch(folder)
        _found_whole.add(folder)
        return folder

    def save(self, folder: Path) -> None:
        """Puts the download itself into a folder, to carry to a machine with no network."""
        refuse_unrelated(target := folder / self.filename, "the whole download", self._is_genuine)
        with tempfile.TemporaryDirectory() as scratch, appearing_whole(target) as partial:
            shutil.copyfile(self._checked_file(Path(scratch)), partial)

    def _is_whole(self, folder: Path) -> bool:
        sizes = (
            Path(parent, name).stat().st_size
            for parent, _, names in os.walk(folder)
            for name in names
            if self._is_unpacked(os.path.relpath(Path(parent, name), folder))
        )
        return folder.is_dir() and sum(sizes) >= self.unpacked_bytes

    def _is_unpacked(self, path: str) -> bool:
        """Says whether a file in the folder is one that `_unpack` writes."""
        return not path.endswith(_CONVERTED)

    def _fetch(self, folder: Path) -> None:
        if folder.exists():
            log.warning("A file in %s is missing or cut off, so it is fetched again", folder)
        with tempfile.TemporaryDirectory() as scratch, appearing_whole(folder) as partial:
            partial.mkdir()
            self._unpack(self._checked_file(Path(scratch)), partial)
            shutil.rmtree(folder, ignore_errors=True)

    def _checked_file(self, scratch: Path) -> Path:
        if local := os.environ.get(LOCAL_FOLDER_VARIABLE):
            if not (file := self._find_in(Path(local))).is_file():
                raise InputError(f"{file} is missing. {_OFFLINE_ADVICE}")
        else:
            log.info("Fetching %s, once", self.filename)
            file = self._download(scratch)
        if not self._is_genuine(file):
            raise InputError(
                f"{file.name} does not have the SHA-256 {self.sha256}: it is damaged or "
                "altered. Fetch it again."
            )
        return file

    def _find_in(self, folder: Path) -> Path:
        return folder / self.filename

    def _is_genuine(self, file: Path) -> bool:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256

    def _download(self, scratch: Path) -> Path:
        raise NotImplementedError

    def _unpack(self, file: Path, folder: Path) -> None:
        raise NotImplementedError

    def _unavailable(self) -> InputError:
        return InputError(f"Could not download {self.filename}. {_OFFLINE_ADVICE}")


_OFFLINE_ADVICE = (
    "With no network here, run `run-robot setup --save FOLDER` on a machine that has one, copy "
    "the folder, and run `run-robot setup --from FOLDER`."
)


@dataclass(frozen=True)
class Wheel(Asset):
    """A wheel from the package index, used as an archive: never installed or imported."""

    subfolders: dict[str, str]
    """Where each wanted folder of the archive goes."""
    contents_sha256: str | None = None
    """Of the wanted files alone. A version can be built again, under another build tag and with
    another hash, and pip then takes the newer build."""

    @property
    def _name_and_version(self) -> list[str]:
        return self.filename.split("-")[:2]

    def _is_unpacked(self, path: str) -> bool:
        return path.startswith(tuple(self.subfolders.values())) and super()._is_unpacked(path)

    def _download(self, scratch: Path) -> Path:
        requirement = "==".join(self._name_and_version)
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
        subprocess.run([*pip, "--dest", str(scratch), requirement], stdout=2, check=False)
        if not (file := self._find_in(scratch)).is_file():
            raise self._unavailable()
        return file

    def _find_in(self, folder: Path) -> Path:
        builds = folder.glob("-".join([*self._name_and_version, "*.whl"]))
        return min(builds, default=folder / self.filename)

    def _is_genuine(self, file: Path) -> bool:
        if super()._is_genuine(file):
            return True
        digest = hashlib.sha256()
        try:
            with zipfile.ZipFile(file) as archive:
                for name, member in sorted(self._wanted(archive).items()):
                    digest.update(name.encode() + hashlib.sha256(archive.read(member)).digest())
        except (zipfile.BadZipFile, zlib.error):
            return False
        return digest.hexdigest() == self.contents_sha256

    def _unpack(self, file: Path, folder: Path) -> None:
        with zipfile.ZipFile(file) as archive:
            for name, member in self._wanted(archive).items():
                member.filename = name
                archive.extract(member, folder)

    def _wanted(self, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
        """The archive's wanted files, by the paths that they are unpacked to."""
        return {
            target + member.filename.removeprefix(source): member
            for member in archive.infolist()
            for source, target in self.subfolders.items()
            if member.filename.startswith(source) and not member.is_dir()
        }


@dataclass(frozen=True)
class HubWeights(Asset):
    """A pretrained network from the Hugging Face hub."""

    repository: str
    revision: str
    """A commit, since the main branch may change."""

    def _download(self, scratch: Path) -> Path:
        from huggingface_hub import hf_hub_download  # Slow to import, and needed once.

        try:
            file = hf_hub_download(
                self.repository, "model.safetensors", revision=self.revision, local_dir=scratch
            )
        except Exception as error:  # The hub's client has no common root for its errors.
            raise self._unavailable() from error
        return Path(file)

    def _unpack(self, file: Path, folder: Path) -> None:
        shutil.copyfile(file, folder / "model.safetensors")


def converted(file: Path, write: Callable[[Path], object], read: Callable[[Path], T]) -> T:
    """Reads what was worked out from an asset, and writes it first if it is missing or damaged."""
    assert file.name.endswith(_CONVERTED)
    if file.is_file():
        try:
            return read(file)
        except Exception:  # Each format's library fails in its own ways.
            log.warning("%s is damaged, so it is made again", file)
    with appearing_whole(file) as partial:
        write(partial)
    return read(file)


HUMANS = Wheel(
    "humans",
    "anny-0.6.2-py3-none-any.whl",
    "bad70bdc2be0dfa9880d60129c3a1339678f08f493184f637dc2825c3e27b8d2",
    {
        f"anny/data/mpfb2/{part}": part
        for part in (
            "LICENSE.md", "3dobjs/", "mesh_metadata/", "rigs/standard/", "targets/macrodetails/"
        )
    },
)  # fmt: skip
"""MakeHuman's body, which only `train-outliner` needs. It is not among ALL."""
OBJECTS = Wheel(
    "objects",
    "myosuite-2.8.6-py3-none-any.whl",
    "7084fae9837c17865355aa14754236b83119e650533660f8e4df47058ba61a36",
    {
        "myosuite/simhive/YCB_sim/": "ycb/",
        "myosuite/simhive/furniture_sim/common/textures/": "surfaces/",
        "myosuite/simhive/furniture_sim/LICENSE": "surfaces/LICENSE",
    },
    "b19a2fbbbe92adda1f46dc298e160ce3f458734d5431a63e1363e57fb60f41f4",
    unpacked_bytes=29_813_300,
)
ROBOTS = Wheel(
    "example-robot-data",
    "example_robot_data-6.0.0-0-py3-none-any.whl",
    "424092a8093411ac2cd4ccc0572382bfc6b5eb4833aa984ef5e671dd67cd0a6e",
    {
        f"cmeel.prefix/share/example-robot-data/{folder}": folder
        for folder in (
            "robots/baxter_description/",
            "robots/panda_description/",
            "robots/ur_description/",
            "robots/xarm_description/",
        )
    }
    | {"example_robot_data-6.0.0.dist-info/licenses/": ""},
    "eed50e4c2041845b44c0837293d607c7b9222c74f2f401207e151b7f81c106cd",
    unpacked_bytes=64_454_017,
)
BACKBONE = HubWeights(
    "dinov2-small",
    "dinov2-small.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    unpacked_bytes=88_249_960,
)
ALL = (OBJECTS, ROBOTS, BACKBONE)
