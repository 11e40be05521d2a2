"""The rules that OpenRPC 1.3 sets for a document. Where its text and its meta-schema differ, both hold."""

import json
import re
from collections import Counter
from urllib.parse import unquote

from jsonschema import Draft7Validator

# Each object's members. A name that ends in `!` is required. `[kind]` is a list, `{kind}` is a map, and `&`
# allows a reference in the value's place.
OBJECTS = {
    "document": "openrpc!:version info!:info methods!:[&method] servers:[server] components:components"
    " externalDocs:docs",
    "info": "title!:text version!:text description:text termsOfService:url contact:contact license:license",
    "contact": "name:text url:url email:email",
    "license": "name!:text url:url",
    "server": "name!:text url!:text summary:text description:text variables:{variable}",
    "variable": "default!:text enum:[text] description:text",
    "method": "name!:name params!:[&content] result:&content summary:text description:text tags:[&tag]"
    " paramStructure:structure errors:[&error] links:[&link] examples:[&pairing] servers:[server]"
    " deprecated:flag externalDocs:docs",
    "content": "name!:name schema!:schema summary:text description:text required:flag deprecated:flag",
    "error": "code!:integer message!:text data:anything",
    "link": "name!:name method:text params:{anything} server:server summary:text description:text",
    "pairing": "name!:name params!:[&example] result:&example error:&example summary:text description:text",
    "example": "name!:name value!:anything summary:text description:text",
    "tag": "name!:name description:text externalDocs:docs",
    "docs": "url!:url description:text",
    "components": "schemas:{schema} contentDescriptors:{content} errors:{error} links:{link} tags:{tag}"
    " examples:{example} examplePairingObjects:{pairing}",
    "reference": "$ref!:text",
    # peerd's own extension.
    "event": "name!:name summary!:text schema!:schema",
}
_NOT_EXTENSIBLE = ["error", "reference"]
_TEXTS = {
    "text": r"(?s).*",
    "name": r"(?s).+",
    "version": r"1\.3\.[0-2]",
    "structure": r"by-name|by-position|either",
    "url": r"[A-Za-z][A-Za-z0-9+.-]*:\S+",
    "email": r"[^@\s]+@[^@\s]+",
}
_SCALARS = {"flag": bool, "integer": int}
_COMPONENT_KEY = r"[A-Za-z0-9._-]+"


def faults(text):
    """A line for each rule that the document in this JSON text breaks."""
    return _Inspection(text).faults


def references(value):
    """Every `$ref` at any depth."""
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = list(value.values())
    for child in value if isinstance(value, list) else []:
        yield from references(child)


class _Inspection:
    def __init__(self, text):
        self.faults = []
        self._objects = []
        self._document = json.loads(text, object_pairs_hook=self._parsed)
        self._value(self._document, "document", "#")
        self._value(self._document.get("x-events", []), "[event]", "#/x-events")
        # The rules that join values can then rely on each one's form.
        if not self.faults:
            for kind, value, path in self._objects:
                self._relations(kind, value, path)

    def _require(self, condition, path, complaint):
        if not condition:
            self.faults.append(f"{path}: {complaint}")
        return condition

    def _unique(self, values, path, what):
        for value, count in Counter(values).items():
            self._require(count == 1, path, f"repeats the {what} {value}")

    def _parsed(self, pairs):
        self._unique([key for key, _ in pairs], "an object", "key")
        return dict(pairs)

    def _value(self, value, kind, path):
        if kind[0] == "[":
            if self._require(isinstance(value, list), path, "is no list"):
                for index, item in enumerate(value):
                    self._value(item, kind[1:-1], f"{path}/{index}")
        elif kind[0] == "{":
            if self._require(isinstance(value, dict), path, "is no map"):
                for key, item in value.items():
                    self._value(item, kind[1:-1], f"{path}/{key}")
        elif kind[0] == "&":
            if isinstance(value, dict) and "$ref" in value:
                self._object(value, "reference", path)
                value = self._target(value["$ref"], path)
                if value is None:
                    return
            self._value(value, kind[1:], path)
        elif kind in OBJECTS:
            self._object(value, kind, path)
        elif kind == "schema":
            self._schema(value, path)
        elif kind in _TEXTS:
            self._require(isinstance(value, str) and re.fullmatch(_TEXTS[kind], value), path, f"is no {kind}")
        elif kind != "anything":
            self._require(type(value) is _SCALARS[kind], path, f"is no {kind}")

    def _object(self, value, kind, path):
        if not self._require(isinstance(value, dict), path, "is no object"):
            return
        self._objects.append((kind, value, path))
        others = set(value)
        for member in OBJECTS[kind].split():
            marked, inner = member.split(":")
            name = marked.rstrip("!")
            others.discard(name)
            if name in value:
                self._value(value[name], inner, f"{path}/{name}")
            else:
                self._require(name == marked, path, f"lacks {name}")
        for name in others:
            self._require(name.startswith("x-") and kind not in _NOT_EXTENSIBLE, path, f"may not have {name}")

    def _schema(self, schema, path):
        draft = Draft7Validator(Draft7Validator.META_SCHEMA, format_checker=Draft7Validator.FORMAT_CHECKER)
        self._require(draft.is_valid(schema), path, "is no JSON Schema of draft 7")
        for reference in references(schema):
            self._target(reference, path)

    def _target(self, reference, path):
        """Only within the document, since a client of a Unix socket has nowhere to fetch another."""
        start, *steps = str(reference).split("/")
        target = self._document if start == "#" else None
        for step in steps:
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            target = target.get(key) if isinstance(target, dict) else None
        self._require(target is not None, path, f"{reference} leads nowhere")
        return target

    def _listed(self, value, key):
        return [self._target(each["$ref"], key) if "$ref" in each else each for each in value.get(key, [])]

    def _relations(self, kind, value, path):
        match kind:
            case "document":
                self._unique([each["name"] for each in self._listed(value, "methods")], path, "method")
                self._unique([each["name"] for each in self._listed(value, "x-events")], path, "event")
            case "method":
                params = self._listed(value, "params")
                self._unique([each["name"] for each in params], path, "parameter")
                self._unique([each["code"] for each in self._listed(value, "errors")], path, "error code")
                required = [each.get("required", False) for each in params]
                is_ordered = required == sorted(required, reverse=True)
                self._require(is_ordered, path, "has a required parameter after an optional one")
            case "link" if "method" in value:
                names = [each["name"] for each in self._listed(self._document, "methods")]
                self._require(value["method"] in names, path, "links to no method")
            case "pairing":
                self._require(not {"result", "error"} <= value.keys(), path, "has a result and an error")
            case "components":
                for key in (key for name, each in value.items() if not name.startswith("x-") for key in each):
                    self._require(re.fullmatch(_COMPONENT_KEY, key), path, f"may not have the key {key}")
