"""A server's tools, in a form that every provider accepts.

One name or schema that a provider dislikes makes it refuse the whole request. So a schema is never passed
on: a new one is built from the few keywords that all of them know. The server still checks each call.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

NAME_CHARACTERS = 64
DESCRIPTION_CHARACTERS = 1000
DEEPEST_SCHEMA, MOST_SUBSCHEMAS, MOST_CHOICES = 8, 200, 100

_VALID_NAME = re.compile(rf"[A-Za-z_][\w-]{{0,{NAME_CHARACTERS - 1}}}", re.ASCII)
_TYPES = ("string", "integer", "number", "boolean", "array", "object")
#: These move into the description, where the model can still read them.
_HINTS = ("default", "format", "pattern", "minimum", "maximum", "minItems", "maxItems", "maxLength")
_ANY_VALUE = {
    "anyOf": [
        *({"type": name} for name in ("string", "number", "boolean", "object")),
        {"type": "array", "items": {"type": "string"}},
    ]
}

Schema = dict[str, Any]


@dataclass(frozen=True)
class ToolDefinition:
    name: str
    description: str
    parameters: Schema
    #: The server's name for each parameter that had to be renamed, by its new one.
    renamed: dict[str, str]
    #: A hash of all that the server says about the tool.
    fingerprint: str

    @staticmethod
    def of(listed: Mapping[str, Any]) -> "ToolDefinition":
        """From one entry of the server's list, as it is on the wire."""
        simplifier = _Simplifier(listed["inputSchema"])
        return ToolDefinition(
            name=listed["name"],
            description=(listed.get("description") or listed.get("title") or "")[:DESCRIPTION_CHARACTERS],
            parameters=simplifier.parameters(),
            renamed=simplifier.renamed,
            fingerprint=_digest(json.dumps(listed, sort_keys=True)),
        )

    @property
    def readable_parameters(self) -> str:
        return json.dumps(self.parameters["properties"], ensure_ascii=False, indent=2)

    def declared_name(self, server_id: int) -> str:
        """What a model calls it. No other tool's name affects it, so a waiting call keeps its meaning."""
        return valid_name(f"mcp{server_id}_{self.name}")

    def for_server(self, value: Any) -> Any:
        """The model's arguments, under the server's own names."""
        if isinstance(value, dict):
            return {self.renamed.get(name, name): self.for_server(each) for name, each in value.items()}
        return list(map(self.for_server, value)) if isinstance(value, list) else value


def valid_name(name: str) -> str:
    """The name if all providers accept it, or else a likeness that ends in its hash and so stays unique."""
    if _VALID_NAME.fullmatch(name):
        return name
    likeness = re.sub(r"^(?=\d)|\W+", "_", name, flags=re.ASCII)
    return f"{likeness[: NAME_CHARACTERS - 9].rstrip('_')}_{_digest(name)[:8]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class _Simplifier:
    def __init__(self, root: Schema) -> None:
        self.renamed: dict[str, str] = {}
        self._root = root
        # References can make a small schema endless, or exponentially large.
        self._subschemas_left = MOST_SUBSCHEMAS

    def parameters(self) -> Schema:
        """The top level must be a plain object, so the properties of any alternatives become optional."""
        root = self._merged(self._root, 0)
        properties: Schema = {}
        for schema in [*(self._merged(each, 1) for each in _alternatives(root)), root]:
            properties |= _field(schema, "properties", dict)
        return {"properties": {}} | self._object(root | {"properties": properties}, 0)

    def _simplified(self, original: object, depth: int) -> Schema:
        schema = self._merged(original, depth)
        choices = [schema["const"]] if "const" in schema else _field(schema, "enum", list)
        if alternatives := [each for each in _alternatives(schema) if self._has_room(depth)]:
            options = [self._simplified(each, depth + 1) for each in alternatives]
        else:
            names = _types_of(schema, choices)
            # Several types become an `anyOf`, which is one more level.
            options = [self._of_type(name, schema, depth + (len(names) > 1)) for name in names]
        flat = [inner for option in options for inner in option.get("anyOf", [option])]
        simple = dict(flat[0] if len(flat) == 1 else {"anyOf": flat} if flat else _ANY_VALUE)

        hints = {name: schema[name] for name in _HINTS if schema.get(name) is not None}
        words = [choice for choice in choices if choice is not None]
        if simple.get("type") == "string" and 0 < len(words) <= MOST_CHOICES and all(map(_is_word, words)):
            simple["enum"] = list(dict.fromkeys(words))
        elif choices:
            hints["one of"] = choices
        notes = [f"({name}: {json.dumps(value, ensure_ascii=False)})" for name, value in hints.items()]
        if description := " ".join([_field(schema, "description", str), *notes]).strip():
            simple["description"] = description[:DESCRIPTION_CHARACTERS]
        return simple

    def _of_type(self, name: str, schema: Schema, depth: int) -> Schema:
        if name == "object":
            return self._object(schema, depth)
        if name == "array":
            items = schema.get("items") if self._has_room(depth) else None
            return {"type": name, "items": self._simplified(items, depth + 1)}
        return {"type": name}

    def _object(self, schema: Schema, depth: int) -> Schema:
        given = _field(schema, "properties", dict)
        # Counting all of one level first keeps a large property from crowding out its neighbours.
        names = {name: valid_name(name) for name in given if self._has_room(depth)}
        self.renamed |= {new: old for old, new in names.items() if new != old}
        simple = {
            "type": "object",
            "properties": {new: self._simplified(given[old], depth + 1) for old, new in names.items()},
            "required": [new for old, new in names.items() if old in _field(schema, "required", list)],
        }
        return {keyword: value for keyword, value in simple.items() if value}

    def _merged(self, schema: object, depth: int) -> Schema:
        """A schema with what its `$ref` and `allOf` point to written into it."""
        if not isinstance(schema, dict):
            return {}
        included = [self._target(schema["$ref"])] if "$ref" in schema else []
        included += _field(schema, "allOf", list)
        merged: Schema = {}
        for each in [*(self._merged(each, depth + 1) for each in included if self._has_room(depth)), schema]:
            properties = _field(merged, "properties", dict) | _field(each, "properties", dict)
            required = _field(merged, "required", list) + _field(each, "required", list)
            merged |= each | {"properties": properties, "required": required}
        return merged

    def _target(self, reference: object) -> object:
        """Only a place in the schema itself. No address is ever fetched."""
        document, *path = str(reference).split("/")
        target: object = self._root if document == "#" else None
        for step in path:
            name = step.replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(place): each for place, each in enumerate(target)}
            target = target.get(name) if isinstance(target, dict) else None
        return target

    def _has_room(self, depth: int) -> bool:
        """Take one subschema from the allowance."""
        if depth >= DEEPEST_SCHEMA or not self._subschemas_left:
            return False
        self._subschemas_left -= 1
        return True


def _field(schema: Schema, keyword: str, kind: type) -> Any:
    """A keyword's value, or an empty one if it is missing or of the wrong type."""
    return value if isinstance(value := schema.get(keyword), kind) else kind()


def _alternatives(schema: Schema) -> list[Schema]:
    """Those that say what a value is. "Null" is dropped, since the model can leave the value out."""
    listed = _field(schema, "anyOf", list) + _field(schema, "oneOf", list)
    telling = {"type", "$ref", "allOf", "anyOf", "oneOf", "properties", "const", "enum"}
    return [
        each for each in listed if isinstance(each, dict) and telling & each.keys() and not _is_null(each)
    ]


def _is_null(schema: Schema) -> bool:
    return schema.get("type") == "null"


def _is_word(choice: object) -> bool:
    return isinstance(choice, str) and 0 < len(choice) <= NAME_CHARACTERS


def _types_of(schema: Schema, choices: list[object]) -> list[str]:
    stated = _field(schema, "type", list) or [schema.get("type")]
    implied = {
        "object": schema.get("properties"),
        "array": "items" in schema,
        "string": choices and all(isinstance(choice, str) for choice in choices),
    }
    return [name for name in _TYPES if name in stated] or [name for name, holds in implied.items() if holds]
