"""The log's schemas, against Foxglove's own definitions and what its parser takes."""

from importlib import import_module

import pytest

from grasp_app.record import foxglove, schemas


def described(name):
    return getattr(import_module(f"foxglove_schemas_protobuf.{name}_pb2"), name)


def agree(schema, message):
    """Checks that each of a schema's fields is one of Foxglove's, of the same kind."""
    for name, field in schema["properties"].items():
        theirs = message.fields_by_name[name]
        assert (field["type"] == "array") == theirs.is_repeated, name
        field = field.get("items", field)
        if theirs.message_type is None:
            kinds = {theirs.TYPE_STRING: "string", theirs.TYPE_BYTES: "string"}
            kinds |= {theirs.TYPE_BOOL: "boolean", theirs.TYPE_DOUBLE: "number"}
            assert field["type"] == kinds.get(theirs.type, "integer"), name
        elif theirs.message_type.name in ("Timestamp", "Duration"):
            assert list(field["properties"]) == ["sec", "nsec"]
        else:
            agree(field, theirs.message_type)


@pytest.mark.parametrize("name", schemas.FOXGLOVE)
def test_foxgloves_messages_have_its_fields(name):
    agree(schemas.FOXGLOVE[name], described(name).DESCRIPTOR)


def test_its_enumerations_have_its_values():
    assert described("LinePrimitive").LINE_STRIP == foxglove._LINE_STRIP
    assert described("SceneEntityDeletion").ALL == foxglove._DELETE_ALL
    assert described("PointsAnnotation").LINE_LIST == foxglove._LINE_LIST
    assert (described("Log").INFO, described("Log").ERROR) == (foxglove._INFO, foxglove._ERROR)


def is_parsed(schema):
    """Foxglove takes one type for each field, needs an object's fields, and nests no arrays."""
    if schema["type"] == "object":
        return all(map(is_parsed, schema["properties"].values()))
    if schema["type"] == "array":
        return schema["items"]["type"] != "array" and is_parsed(schema["items"])
    return schema["type"] in ("string", "number", "integer", "boolean")


def test_its_parser_takes_every_schema():
    states = schemas.schema_of("/joint_states", ["arm"])[1]
    assert all(map(is_parsed, [states, *schemas._OWN.values(), *schemas.FOXGLOVE.values()]))
