"""Whatever a YAML or JSON file holds, it is read or refused with the cause, and promptly."""

import pytest

from grasp_app.errors import InputError
from grasp_app.files.documents import read_json, read_yaml


def multiplying(form):
    """A dozen lines, each of which repeats the one before it ten times."""
    lines = (f"k{n}: &k{n} " + form.format(", ".join([f"*k{n - 1}"] * 10)) for n in range(1, 13))
    return "\n".join(["k0: &k0 {x: 1}", *lines])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (multiplying("[{}]"), "aliases"),
        (multiplying("{{<<: [{}]}}"), "aliases"),
        (f"a: &a {'x' * 5000}\nb: [{'*a, ' * 500}]", "aliases"),
        ("a: &a [*a]", "nested more than"),
        ("a: " + "[" * 40 + "]" * 40, "nested more than"),
        ("a: " + "{a: " * 5000, "nested more than"),
        ("a: !!int many", "not valid YAML"),
        ("a: !!bool perhaps", "not valid YAML"),
        ("{{a: [1]}: 2}", "not valid YAML"),
        ("%YAML 1.7\n---\na: 1", "not valid YAML"),
        ("a: 1\n---\na: 2", "2 documents"),
    ],
    ids=range(11),
)
def test_yaml_that_cannot_be_used_is_refused_with_the_cause(tmp_path, text, cause):
    (file := tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_yaml(file)


def test_dates_are_words_and_plain_aliases_and_a_closing_line_are_read(tmp_path):
    text = "a: &a {name: 2026-13-45}\nb: {<<: *a, day: 2026-01-02}\n---\n"
    (file := tmp_path / "own.yaml").write_text(text)
    assert read_yaml(file)["b"] == {"name": "2026-13-45", "day": "2026-01-02"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"[" * 100_000, "nested"), (b'{"a": [1,', "cut off"), (b"\x89PNG", "not valid JSON")],
    ids=range(3),
)
def test_json_that_cannot_be_used_is_refused_with_the_cause(tmp_path, content, cause):
    (file := tmp_path / "own.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_json(file)
