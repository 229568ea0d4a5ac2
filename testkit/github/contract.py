"""Checks requests against GitHub's OpenAPI description, where a copy lies beside the checkout."""

import functools
import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DESCRIPTION = ROOT.parent / "shared/reference/github-openapi-subset.json"


def _without_discriminators(node):
    # GitHub's discriminators name no schemas, and the `oneOf` beside them says the same.
    return {key: value for key, value in node.items() if key != "discriminator"}


@functools.cache
def _description():
    if not DESCRIPTION.exists():
        return {"paths": {}}
    return json.loads(DESCRIPTION.read_bytes(), object_hook=_without_discriminators)


@functools.cache
def _operations():
    return [
        (method.upper(), re.compile(re.sub(r"\{(\w+)\}", _parameter_pattern, template)), operation)
        for template, methods in _description()["paths"].items()
        for method, operation in methods.items()
    ]


def _parameter_pattern(name):
    if name[1].endswith(("_id", "_number")):
        return r"\d+"
    return ".+" if name[1] in ("ref", "path", "basehead") else "[^/]+"


def _errors(schema, value):
    from openapi_schema_validator import OAS30Validator, oas30_format_checker

    rooted = schema | {"components": _description()["components"]}
    errors = OAS30Validator(rooted, format_checker=oas30_format_checker).iter_errors(value)
    return [f"{error.json_path}: {error.message[-300:]}" for error in errors]


def _query_errors(operation, query):
    shared = _description()["components"]["parameters"]
    listed = [shared[one["$ref"].split("/")[-1]] if "$ref" in one else one for one in operation.get("parameters", [])]
    schemas = {one["name"]: one["schema"] for one in listed if one["in"] == "query"}
    for name, text in query.items():
        if name not in schemas:
            yield f"unknown query parameter {name}"
        else:
            number = schemas[name].get("type") == "integer" and text.isdecimal()
            yield from _errors(schemas[name], int(text) if number else text)


def _body_errors(operation, body):
    described = operation.get("requestBody")
    if described and (body is not None or described.get("required")):
        schema = described["content"]["application/json"]["schema"]
        yield from _errors(schema, body)
        if isinstance(body, dict) and "properties" in schema:
            yield from (f"unknown field {name}" for name in body if name not in schema["properties"])


def violations(method, path, query, body):
    path = re.sub(r"^/repositories/\d+", "/repos/owner/name", path)
    for described_method, pattern, operation in _operations():
        if described_method == method and pattern.fullmatch(path):
            return [*_query_errors(operation, query), *_body_errors(operation, body)]
    return []
