"""Copies of a JSON value with one thing changed."""

import json

ABSENT = object()


def changed(original, path, value):
    """A copy that has `value` at a path such as `/peers/0/name`, or nothing there if it is `ABSENT`."""
    parent = copy = json.loads(json.dumps(original))
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/")[1:])
    for step in steps:
        parent = parent[step]
    if value is ABSENT:
        del parent[last]
    else:
        parent[last] = value
    return copy


def paths(value, start=""):
    """Of every member and item, at any depth."""
    children = {dict: dict.items, list: enumerate}.get(type(value), lambda _: [])
    for key, child in children(value):
        yield f"{start}/{key}"
        yield from paths(child, f"{start}/{key}")
