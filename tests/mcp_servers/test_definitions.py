"""Whatever a server lists, what providers are sent keeps to what all of them accept."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from mcp_servers.definitions import ToolDefinition

STRING = {"type": "string"}
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
KEYWORDS = "type properties items required anyOf oneOf allOf enum const $ref $defs default description a.b"

any_json = st.recursive(
    st.sampled_from(
        [None, True, 3, "", "string", "array", "object", "null", "#", "#/$defs", "#/properties/items"]
    ),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner),
    max_leaves=15,
)


def define(schema, name="tool"):
    return ToolDefinition.of({"name": name, "inputSchema": schema})


def assert_plain(schema):
    assert schema.keys() <= {"type", "description", "enum", "properties", "required", "items", "anyOf"}
    assert "anyOf" in schema or schema["type"] in {
        "string",
        "integer",
        "number",
        "boolean",
        "array",
        "object",
    }
    assert ("items" in schema) == (schema.get("type") == "array")
    assert set(schema.get("required", ())) <= schema.get("properties", {}).keys()
    assert all(map(NAME.fullmatch, schema.get("properties", ())))
    for inner in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", ()),
        schema.get("items", STRING),
    ]:
        if inner is not STRING:
            assert_plain(inner)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(any_json, any_json)
def test_any_json_becomes_a_plain_schema(value, definitions):
    parameters = define({"properties": {"x y": value}, "$defs": definitions, "allOf": value}).parameters

    assert parameters["type"] == "object"
    assert_plain(parameters)
    Draft202012Validator.check_schema(parameters)


@pytest.mark.parametrize(
    ("listed", "declared"),
    [
        ({"anyOf": [STRING, {"type": "null"}], "default": None, "title": "X"}, STRING),
        ({"type": ["integer", "null"], "minimum": 1}, {"type": "integer", "description": "(minimum: 1)"}),
        ({"type": ["string", "number"]}, {"anyOf": [STRING, {"type": "number"}]}),
        ({"const": "a"}, STRING | {"enum": ["a"]}),
        ({"type": "integer", "enum": [1, 2]}, {"type": "integer", "description": "(one of: [1, 2])"}),
        ({"$ref": "#/$defs/Id", "description": "Whose"}, STRING | {"description": "Whose"}),
        (
            {"allOf": [{"properties": {"a": STRING}}, {"required": ["a", "gone"]}]},
            {"type": "object", "properties": {"a": STRING}, "required": ["a"]},
        ),
    ],
)
def test_what_a_schema_means_is_kept(listed, declared):
    schema = {"properties": {"x": listed}, "$defs": {"Id": STRING}}

    assert define(schema).parameters == {"type": "object", "properties": {"x": declared}}


def test_alternatives_at_the_top_become_optional_properties():
    either = {"oneOf": [{"properties": {name: STRING}, "required": [name]} for name in "ab"]}

    assert define(either).parameters == {"type": "object", "properties": {"a": STRING, "b": STRING}}


def test_a_schema_that_refers_to_itself_stays_small():
    parameters = define({"properties": {name: {"$ref": "#"} for name in "abcdefghij"}}).parameters

    assert_plain(parameters)
    assert list(parameters["properties"]) == list("abcdefghij")
    assert len(json.dumps(parameters)) < 30_000


def test_names_are_valid_and_unique_within_and_between_servers():
    names = ["get-sum", "a.b", "a/b", "a_b", "查询", "删除", "x" * 200, "x" * 201, "", "1"]

    declared = {define({}, name).declared_name(server_id) for name in names for server_id in (1, 11)}

    assert all(map(NAME.fullmatch, declared))
    assert len(declared) == 2 * len(names)
    assert "mcp1_get-sum" in declared
