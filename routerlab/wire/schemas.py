"""Fitting a JSON schema to what a provider accepts."""

from collections.abc import Callable

from routerlab.wire.values import Json

SCHEMA_MAPS = ("properties", "$defs", "definitions", "patternProperties")  # from names to schemas
SCHEMA_HOLDERS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties")
REFUSED_BY_GEMINI = {
    *("$schema", "$id", "$comment", "propertyNames", "patternProperties", "additionalProperties"),
    *("unevaluatedProperties", "dependentRequired", "dependentSchemas", "if", "then", "else"),
    *("exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems", "examples"),
    *("contentEncoding", "contentMediaType", "deprecated", "readOnly", "writeOnly"),
}


def with_closed_objects(schema: Json) -> Json:
    """Return the schema with no extra keys allowed in objects that do not say, as Claude needs."""

    def close(node: Json) -> Json:
        is_open = node.get("type") == "object" and "additionalProperties" not in node
        return node | {"additionalProperties": False} if is_open and "properties" in node else node

    return _rewrite(schema, close)


def for_gemini(schema: Json) -> Json:
    """Return the schema without the words that Gemini refuses."""

    def simplify(node: Json) -> Json:
        plain = {word: value for word, value in node.items() if word not in REFUSED_BY_GEMINI}
        if "const" in plain:
            plain["enum"] = [plain.pop("const")]
        return plain

    return _rewrite(schema, simplify)


def allows_strict_mode(schema: Json) -> bool:
    """Tell whether every object is closed and requires all its keys, as OpenAI's mode needs."""
    objects: list[Json] = []

    def note(node: Json) -> Json:
        if node.get("type") == "object" or "properties" in node:
            objects.append(node)
        return node

    def is_strict(node: Json) -> bool:
        keys, required = node.get("properties", {}), node.get("required", [])
        if not (isinstance(keys, dict) and isinstance(required, list)):
            return False
        return node.get("additionalProperties") is False and all(key in required for key in keys)

    _rewrite(schema, note)
    return schema.get("type") == "object" and all(map(is_strict, objects))


def _rewrite(schema: Json, change: Callable[[Json], Json]) -> Json:
    """Apply a change to a schema and to each one inside it, but not to names or to values."""

    def inner(value: object) -> object:
        if isinstance(value, list):
            return [inner(item) for item in value]
        return _rewrite(value, change) if isinstance(value, dict) else value

    rewritten = dict(change(schema))
    for word, value in rewritten.items():
        if word in SCHEMA_MAPS and isinstance(value, dict):
            rewritten[word] = {name: inner(item) for name, item in value.items()}
        elif word in SCHEMA_HOLDERS:
            rewritten[word] = inner(value)
    return rewritten
