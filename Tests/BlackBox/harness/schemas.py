"""Turns the OpenRPC document's JSON Schemas into functions that are quick enough to check every line."""

import re

_TYPES = {
    "null": [type(None)],
    "boolean": [bool],
    "integer": [int],
    "number": [int, float],
    "string": [str],
    "array": [list],
    "object": [dict],
}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_FORMATS = {
    "date-time": _TIME.fullmatch,
    "base64": lambda text: len(text) % 4 == 0 and _BASE64.fullmatch(text),
}


class Misfit(Exception):
    pass


def compile_schema(schema, named):
    """Returns a function that raises `Misfit` unless its argument fits. `$ref`s lead into `named`.

    It knows only the keywords that peerd uses, and refuses a schema with any other. It is stricter than
    JSON Schema: an object with `properties` may have no others, formats count, and 1.0 is no integer.
    """
    if "$ref" in schema:
        return compile_schema(named[schema["$ref"].removeprefix("#/components/schemas/")], named)
    if schema.keys() == {"anyOf"}:
        return _any_of([compile_schema(each, named) for each in schema["anyOf"]])

    rest = dict(schema)
    name = rest.pop("type")
    types, inside = _TYPES[name], None
    if name == "object":
        inside = _members(rest, named)
    elif name == "array":
        inside = _items(compile_schema(rest.pop("items"), named))
    conditions = [(_condition(*each), each) for each in rest.items()]

    def check(value):
        if type(value) not in types:
            raise Misfit(f"{value!r:.200} is no {name}")
        for holds, (keyword, argument) in conditions:
            if not holds(value):
                raise Misfit(f"{value!r:.200} breaks {keyword} {argument}")
        if inside:
            inside(value)

    return check


def _condition(keyword, argument):
    match keyword:
        case "enum":
            return argument.__contains__
        case "pattern":
            return re.compile(argument).search
        case "format" | "contentEncoding":
            return _FORMATS[argument]
        case "minimum":
            return lambda value: value >= argument
        case "maximum":
            return lambda value: value <= argument
    raise NotImplementedError(f"the harness cannot check the keyword {keyword}")


def _members(keywords, named):
    """Takes its own keywords out of `keywords`."""
    required = set(keywords.pop("required", []))
    other = _undescribed if "properties" in keywords else lambda _: None
    if "additionalProperties" in keywords:
        other = compile_schema(keywords.pop("additionalProperties"), named)
    members = {key: compile_schema(each, named) for key, each in keywords.pop("properties", {}).items()}

    def check(value):
        if not value.keys() >= required:
            raise Misfit(f"{sorted(required - value.keys())} is missing")
        try:
            for key, member in value.items():
                members.get(key, other)(member)
        except Misfit as misfit:
            raise Misfit(f"{key}: {misfit}") from None

    return check


def _undescribed(_):
    raise Misfit("the document does not describe this member")


def _items(check_item):
    def check(value):
        for item in value:
            check_item(item)

    return check


def _any_of(options):
    def check(value):
        reasons = []
        for option in options:
            try:
                return option(value)
            except Misfit as misfit:
                reasons.append(str(misfit))
        raise Misfit(", and ".join(reasons))

    return check
