"""No command's output replaces a file that the user keeps there."""

from pathlib import Path

import pytest

from grasp_app.datasets.bop import Label, write_scene
from grasp_app.errors import InputError
from grasp_app.files.documents import read_yaml
from grasp_app.files.folders import refuse_unrelated
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object
from tests.support import photograph


def test_only_a_free_path_or_a_file_of_the_same_kind_may_be_written(tmp_path: Path) -> None:
    def is_lens(file: Path) -> bool:
        return "focal" in read_yaml(file)

    file = tmp_path / "out.yaml"
    refuse_unrelated(file, "a lens", is_lens)
    for harmless in ("", "focal: 600"):
        file.write_text(harmless)
        refuse_unrelated(file, "a lens", is_lens)
    for precious in ("title: My thesis", "%PDF-1.4"):
        file.write_text(precious)
        with pytest.raises(InputError, match=r"out\.yaml exists and is not a lens"):
            refuse_unrelated(file, "a lens", is_lens)
    with pytest.raises(InputError, match="is a folder"):
        refuse_unrelated(tmp_path, "a lens", is_lens)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("generate --images 1 --photoreal 0 --out {}/thesis.pdf", "thesis.pdf"),
        ("generate --images 1 --photoreal 0 --out {}", "recipe.yaml"),
        ("baseline render --out {}/thesis.pdf", "thesis.pdf"),
        ("baseline train {} --out {}/thesis.pdf", "thesis.pdf"),
        ("setup --save {}/thesis.pdf", "thesis.pdf"),
        ("setup --bridge {}", "launch/moveit.launch"),
        ("train {}/data --out {}", "soup.png"),
        ("train {}/data --out {}", "soup.onnx"),
        ("train {}/data --network paper --out {}", "soup.pth"),
        ("evaluate {}/data --out {}/thesis.pdf", "thesis.pdf"),
    ],
)
def test_a_command_leaves_a_file_in_its_way_and_says_so(cli, tmp_path, command, name):
    soup = Label(find_object("soup"), Pose.at((0, 0, 0.8)))
    write_scene(tmp_path / "data", [(photograph([]), [soup])])
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text("title: Pancakes")
    ending = cli(*(word.replace("{}", str(tmp_path)) for word in command.split()))
    assert (ending.status, file.read_text()) == (2, "title: Pancakes")
    assert "left as it is" in ending.err or "holds something else" in ending.err


def test_the_bridge_may_be_copied_over_an_earlier_copy(cli, tmp_path):
    assert [cli("setup", "--bridge", tmp_path).status for _ in range(2)] == [0, 0]
