"""Read-only git over smart HTTP."""

import asyncio
import base64
import contextlib
import re

from aiohttp import web

from .api import ApiError
from .auth import live_token
from .git import ENVIRONMENT

CAPABILITIES = ("allowFilter", "allowTipSHA1InWant", "allowReachableSHA1InWant")


def _packet(text):
    return b"%04x%s" % (len(text) + 4, text.encode())


def _refusal(github, repo, header):
    challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'}
    denied = web.Response(status=401, text="Invalid username or token.", headers=challenge)
    if not header:
        return None if repo and not repo.private else denied
    scheme, _, encoded = header.partition(" ")
    try:
        user, _, password = base64.b64decode(encoded).decode().partition(":")
        token = live_token(github, password)
    except (ValueError, ApiError):
        return denied
    if scheme.lower() != "basic" or user != "x-access-token":
        return denied
    if repo is None or token.lagging or not token.reaches(repo):
        return web.Response(status=404, text="Repository not found.")
    if not token.allows("contents:read"):
        return web.Response(status=403, text="Access to repository not granted.")
    return None


async def serve_git(github, request):
    repo = github.find_repo(request.match_info["repo"])
    refusal = _refusal(github, repo, request.headers.get("Authorization"))
    if refusal is not None:
        return refusal
    advertise = request.method == "GET"
    if (request.query.get("service") if advertise else request.match_info["service"]) != "git-upload-pack":
        return web.Response(status=403, text="Write access to repository not granted.")

    content_type = f"application/x-git-upload-pack-{'advertisement' if advertise else 'result'}"
    wants = await request.read()
    if gone := repo.git.gone & {sha.decode() for sha in re.findall(rb"want ([0-9a-f]{40})", wants)}:
        return web.Response(body=_packet(f"ERR upload-pack: not our ref {min(gone)}"), content_type=content_type)

    protocol = request.headers.get("Git-Protocol", "")
    process = await asyncio.create_subprocess_exec(
        "git",
        *(part for name in CAPABILITIES for part in ("-c", f"uploadpack.{name}=true")),
        *("upload-pack", "--stateless-rpc", *(["--advertise-refs"] if advertise else []), repo.git.path),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env=ENVIRONMENT | {"GIT_PROTOCOL": protocol},
    )
    response = web.StreamResponse(headers={"Content-Type": content_type, "Cache-Control": "no-cache"})
    try:
        process.stdin.write(wants)
        process.stdin.close()
        await response.prepare(request)
        if advertise and "version=2" not in protocol:
            await response.write(_packet("# service=git-upload-pack\n") + b"0000")
        while chunk := await process.stdout.read(1 << 16):
            await response.write(chunk)
    finally:
        if not process.stdout.at_eof():
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        await process.communicate()
    return response
