"""What happens to a request before its handler: faults, the log, headers, credentials and redirects."""

import asyncio
import json
import traceback
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from . import contract
from .api import ROUTES, ApiError, Call, found
from .auth import authenticate_app, authenticate_token
from .smart_http import serve_git


@dataclass
class Request:
    method: str
    path: str  # without /api/v3
    query: dict
    headers: Any
    body: Any = None
    status: int = 0  # stays 0 if the connection was dropped


def api_routes(github):
    async def api(request):
        path = request.path.removeprefix("/api").removeprefix("/v3")
        entry = Request(request.method, path, dict(request.query), request.headers)
        raw = await request.read()
        try:
            entry.body = json.loads(raw) if raw else None
        except ValueError:
            entry.body = raw
        github.requests.append(entry)
        problems = contract.violations(entry.method, path, entry.query, entry.body)
        github.violations += [f"{entry.method} {path}: {problem}" for problem in problems]
        return await _with_faults(github, request, entry, lambda: _answer(Call(github, request, entry.body)))

    async def git(request):
        entry = Request(request.method, request.path, dict(request.query), request.headers)
        github.git_requests.append(entry)
        return await _with_faults(github, request, entry, lambda: serve_git(github, request), has_effect=False)

    return [
        web.route("*", "/api/{path:.*}", api),
        web.get(r"/{repo:[^/]+/[^/]+}.git/info/refs", git),
        web.post(r"/{repo:[^/]+/[^/]+}.git/{service}", git),
    ]


async def _with_faults(github, request, entry, answer, has_effect=True):
    await asyncio.sleep(github.latency)
    fault = github.next_fault(entry.method, entry.path)
    if fault is None or (fault.after_effect and has_effect):
        try:
            response = await answer()
        except ApiError as error:
            response = error.response
        except ConnectionError:
            return web.Response()  # the client went away
        except Exception:
            # A client would retry the 500, and the fake's own fault would go unseen.
            github.violations.append(f"The fake failed on {entry.method} {entry.path}: {traceback.format_exc()}")
            raise
    if fault and fault.status is None:
        if request.transport:
            request.transport.abort()
        return web.Response()
    if fault:
        response = fault.response()
    entry.status = response.status
    return response


async def _answer(call):
    github, request = call.github, call.request
    if not request.headers.get("User-Agent"):
        raise ApiError(403, "Request forbidden by administrative rules. A User-Agent header is required.")
    if (version := request.headers.get("X-GitHub-Api-Version", "2022-11-28")) != "2022-11-28":
        raise ApiError(400, f"The API version {version} is not supported.")
    if isinstance(call.body, bytes):
        raise ApiError(400, "Problems parsing JSON")

    path = request.path.removeprefix("/api/v3") if request.path.startswith("/api/v3/") else request.path
    route = found(next((one for one in ROUTES if one.method == request.method and one.pattern.fullmatch(path)), None))
    call.params = route.pattern.fullmatch(path).groupdict()

    authorization = request.headers.get("Authorization", "")
    if route.access == "app":
        authenticate_app(github, authorization)
    elif route.access != "anyone":
        call.token = authenticate_token(github, authorization)
    if route.access == "user" and not call.token.login:
        raise ApiError(403, "Resource not accessible by integration")
    if "repo" in call.params:
        _find_repo(call)
    if ":" in route.access:
        call.require(route.access)
    if call.repo and request.method != "GET" and (fault := github.count_write(call.token.installation)):
        return fault.response()

    result = await route.handler(call)
    return result if isinstance(result, web.Response) else web.json_response(result)


def _find_repo(call):
    name = call.params["repo"]
    repo = found(call.github.find_repo(name or int(call.params["repo_id"])))
    call.repo = found(repo if call.token is None or call.token.reaches(repo) else None)
    if name and name.lower() != repo.full_name.lower():
        url = call.request.url
        moved = url.with_path(url.path.replace(f"/repos/{name}", f"/repositories/{repo.id}", 1), keep_query=True)
        status, message = (301, "Moved Permanently") if call.request.method == "GET" else (307, "Temporary Redirect")
        raise ApiError(status, message, headers={"Location": str(moved)})
