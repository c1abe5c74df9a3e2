"""Checks our requests and the stand-in's answers against GitHub's own description of its API.

Validating is slow, so a call is passed over if each object in it has a shape that its route and
status have had before.
"""

import json
import re
from collections import defaultdict
from functools import cache

import pytest

from tests.support.tools import TOOLS

DESCRIPTION = TOOLS / "api.github.com.json"
_SERVER = "http://127.0.0.1"
# The pages of github.com, which are no part of its API.
_WEB = re.compile(r"/(login|settings|organizations)/")
# Their values are from a fixed list, and so part of an object's shape.
_ENUMS = ("status", "conclusion", "state", "content", "annotation_level", "permission", "type")


class Contract:
    def __init__(self):
        self._shapes = defaultdict(set)
        self._etags = set()

    @property
    def operations(self):
        return {(method, route) for method, route, _ in self._shapes}

    def check(self, call):
        request, response = call.request, call.response
        if _WEB.match(request.path):
            return
        route, path = _route(request.method, request.path)
        shapes = {frozenset((k, "" if k != "filter" else v) for k, v in request.args.items())}
        shapes |= _shapes_in(request.data, "request")
        # Most answers are one that was given before.
        if (etag := response.headers.get("ETag")) is None or (route, etag) not in self._etags:
            self._etags.add((route, etag))
            shapes |= _shapes_in(response.data if response.is_json else b"", "answer")
        known = self._shapes[request.method, route, response.status_code]
        if not shapes <= known:
            _validate(route, path, request, response)
            known |= shapes


CONTRACT = Contract()


@pytest.fixture(autouse=True)
def keeps_the_contract(wire):
    """Checks all of a test's calls when it ends, if `.ci/tools` has installed the description."""
    first = len(wire.calls)
    yield
    for call in wire.calls[first:] if DESCRIPTION.exists() else ():
        CONTRACT.check(call)


def _shapes_in(data, side):
    shapes = set()

    def note(thing):
        listed = [value[:20] for value in map(thing.get, _ENUMS) if isinstance(value, str)]
        values = () if "encoding" in thing else tuple(listed)
        shapes.add((side, tuple(thing), tuple(map(type, thing.values())), values))
        return thing

    json.loads(data or b"null", object_hook=note)
    return shapes


def _validate(route, path, request, response):
    from openapi_core.templating.responses.exceptions import ResponseNotFound
    from openapi_core.testing import MockRequest, MockResponse

    api, names = _operation(request.method.lower(), route)
    line = f"{request.method} {request.full_path}"
    assert names >= set(request.args), f"{line}: GitHub has no such parameter"
    sent = MockRequest(_SERVER, request.method, path, args=request.args, data=request.data or None)
    try:
        api.validate_request(sent)
        api.validate_response(
            sent, MockResponse(response.data, response.status_code, dict(response.headers))
        )
    except ResponseNotFound:
        # The description leaves out most refusals, and what any route may answer.
        assert response.status_code >= 300, f"{line}: GitHub never answers {response.status}"
    except Exception as error:
        found = getattr(error.__cause__, "schema_errors", ())
        said = [f"{each.json_path}: {each.message[-200:]}" for each in found]
        raise AssertionError(f"{line}: {said or error.__cause__ or error}") from None


def _route(method, path):
    """Gives the description's route, and the path as the validator can match it."""
    path = re.sub(r"^/repos/[^/]+/[^/]+|^/repositories/\d+", "/repos/o/n", path)
    path = re.sub(r"(?<=/contents/).*|(?<=/compare/).*", "x", path)
    return _route_of(method.lower(), re.sub(r"\b(\d+|[0-9a-f]{40})\b", "1", path)), path


@cache
def _route_of(method, path):
    def fits(route):
        parts = route.split("/"), path.split("/")
        pairs = zip(*parts, strict=False)
        return len(parts[0]) == len(parts[1]) and all(a == b or a[:1] == "{" for a, b in pairs)

    found = [route for route, own in _whole()["paths"].items() if method in own and fits(route)]
    assert found, f"GitHub has no {method.upper()} {path}"
    return min(found, key=lambda route: route.count("{"))


@cache
def _whole():
    return json.loads(DESCRIPTION.read_bytes())


@cache
def _operation(method, route):
    """Gives a validator that has only this operation's part, and the names of its parameters."""
    from openapi_core import Config, OpenAPI

    components = defaultdict(dict)

    def mended(value):
        if isinstance(value, list):
            return list(map(mended, value))
        if not isinstance(value, dict):
            return value
        if isinstance(reference := value.get("$ref"), str):
            *_, kind, name = reference.split("/")
            if name not in components[kind]:
                components[kind][name] = None
                components[kind][name] = mended(_whole()["components"][kind][name])
        kept = (key for key in value if key not in ("examples", "discriminator"))
        return _without_mistakes({key: mended(value[key]) for key in kept})

    operation = mended(_whole()["paths"][route][method])
    parameters = (
        components["parameters"][each["$ref"].split("/")[-1]] if "$ref" in each else each
        for each in operation.get("parameters", ())
    )
    part = {key: _whole()[key] for key in ("openapi", "info")}
    part |= {"servers": [{"url": _SERVER}], "paths": {route: {method: operation}}}
    api = OpenAPI.from_dict(
        part | {"components": dict(components)}, Config(spec_validator_cls=None)
    )
    return api, {each["name"] for each in parameters}


def _without_mistakes(schema):
    """Mends what makes the description reject GitHub's own examples."""
    # A `conclusion` may be null, and yet its list of values lacks null.
    if schema.get("nullable") is True and "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    # An installation's account is a user or an enterprise, and not both.
    if {"$ref": "#/components/schemas/enterprise"} in schema.get("allOf", ()):
        schema["anyOf"] = schema.pop("allOf")
    return schema
