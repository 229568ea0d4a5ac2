"""What every REST handler shares: the route table, the call, errors and paging."""

import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

ROUTES = []
MAX_BODY = 65_536
BODY_TOO_LONG = f"Body is too long (maximum is {MAX_BODY} characters)"


def timestamp(seconds=None):
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class ApiError(Exception):
    def __init__(self, status, message, errors=None, headers=None):
        super().__init__(message)
        body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
        self.response = web.json_response(body | ({"errors": errors} if errors else {}), status=status, headers=headers)


def found(thing):
    """Returns the thing, or answers 404 if it is None."""
    if thing is None:
        raise ApiError(404, "Not Found")
    return thing


def by_id(things, number):
    return found(next((thing for thing in things if thing["id"] == int(number)), None))


def validation_failed(resource, field, message):
    error = {"resource": resource, "field": field, "code": "custom", "message": message}
    return ApiError(422, "Validation Failed", [error])


def invalid_request(message):
    return ApiError(422, f"Invalid request.\n\n{message}")


def check_fields(value, required=(), **kinds):
    """Checks a request body's shape, as GitHub does first.

    A kind is a type, or a tuple of the allowed values. Null is never allowed.
    """
    if not isinstance(value, dict):
        raise invalid_request(f"{value!r} is not an object.")
    for name in required:
        if name not in value:
            raise invalid_request(f'"{name}" wasn\'t supplied.')
    for name, kind in kinds.items():
        if name not in value:
            continue
        if isinstance(kind, tuple) and value[name] not in kind:
            raise invalid_request(f"For 'properties/{name}', {value[name]!r} is not a member of {list(kind)}.")
        if isinstance(kind, type) and type(value[name]) is not kind:
            raise invalid_request(f"For 'properties/{name}', {value[name]!r} is not a {kind.__name__}.")


def too_long(body):
    """Returns whether a body is over the limit in bytes, the stricter reading of GitHub's limit."""
    return len(body.encode()) > MAX_BODY


def comment_body(call, resource):
    check_fields(call.body, ["body"], body=str)
    if not call.body["body"].strip():
        raise validation_failed(resource, "body", "Body cannot be blank")
    if too_long(call.body["body"]):
        raise validation_failed(resource, "body", BODY_TOO_LONG)
    return call.body["body"]


@dataclass(frozen=True)
class Route:
    method: str
    pattern: re.Pattern
    access: str
    handler: Any


def route(method, template, access):
    """Registers a handler. `access` is "anyone", "app" (its JWT), "user", "token", or "permission:level".

    In the template, {repo} is a repository's address, {n} and {id} are numbers and any other name is free text.
    """
    parts = {
        "repo": r"(?:repos/(?P<repo>[^/]+/[^/]+)|repositories/(?P<repo_id>\d+))",
        "n": r"(?P<n>\d+)",
        "id": r"(?P<id>\d+)",
    }
    pattern = re.compile(re.sub(r"\{(\w+)\}", lambda name: parts.get(name[1], f"(?P<{name[1]}>.+)"), template))

    def register(handler):
        ROUTES.append(Route(method, pattern, access, handler))
        return handler

    return register


@dataclass
class Call:
    """One API request, as its handler gets it."""

    github: Any
    request: web.Request
    body: Any
    params: dict = field(default_factory=dict)
    token: Any = None
    repo: Any = None

    def __post_init__(self):
        self.moment = self.github.pick_replica()

    def existing(self, things):
        """Returns the things that exist on the replica which answers this call."""
        return self.github.existing_at(self.moment, things)

    @property
    def query(self):
        return self.request.query

    @property
    def pull(self):
        pull = found(self.repo.pulls.get(int(self.params["n"])))
        if not self.existing([{"id": pull.id}]):
            raise ApiError(404, "Not Found")
        return pull

    @property
    def login(self):
        return self.token.login or self.github.bot_login

    @property
    def per_page(self):
        return min(self.number("per_page", 30), 100)

    def number(self, name, default):
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and int(text) else default

    def require(self, *alternatives):
        """Answers 403 unless the token has one of these permissions."""
        if not any(self.token.allows(need) for need in alternatives):
            accepted = "; ".join(need.replace(":", "=") for need in alternatives)
            headers = {"X-Accepted-GitHub-Permissions": accepted}
            raise ApiError(403, "Resource not accessible by integration", headers=headers)

    def link(self, relation, **query):
        url = self.request.url.update_query(query)
        if self.params.get("repo"):  # GitHub's links name a repository by its id
            path = url.path.replace(f"/repos/{self.params['repo']}", f"/repositories/{self.repo.id}", 1)
            url = url.with_path(path, keep_query=True)
        return f'<{url}>; rel="{relation}"'

    def page(self, items, key=None):
        """Answers with the requested page of the items, and its `Link` header."""
        size, number = self.per_page, self.number("page", 1)
        last = math.ceil(len(items) / size)
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        links = ", ".join(self.link(relation, page=page) for relation, page in pages.items())
        shown = items[(number - 1) * size : number * size]
        body = {"total_count": len(items), key: shown} if key else shown
        return web.json_response(body, headers={"Link": links} if links else None)


def created(body):
    return web.json_response(body, status=201)


def no_content():
    return web.Response(status=204)
