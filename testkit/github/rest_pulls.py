"""Reading a repository, its pull requests and its commits."""

from asyncio import to_thread

from .api import ApiError, found, route

READ = "pull_requests:read"


async def commit_named(call, name):
    sha = await to_thread(call.repo.git.resolve, name)
    if sha is None:
        raise ApiError(422, f"No commit found for SHA: {name}")
    return sha


@route("GET", "/{repo}", "metadata:read")
async def get_repository(call):
    return call.repo.json()


@route("GET", "/{repo}/collaborators/{login}/permission", "metadata:read")
async def get_permission(call):
    login = call.params["login"]
    if login.endswith("[bot]"):
        raise ApiError(404, f"{login} is not a user")
    permission = call.repo.permission(login)
    role = call.repo.roles.get(login.lower(), permission)
    return {"permission": permission, "role_name": role, "user": call.github.user(login)}


@route("GET", "/{repo}/pulls", READ)
async def list_pulls(call):
    def wanted(pull):
        return (
            call.query.get("state", "open") in ("all", pull["state"])
            and call.query.get("base") in (None, pull["base"]["ref"])
            and call.query.get("head") in (None, pull["head"]["label"])
        )

    pulls = list(filter(wanted, (pull.listed_json() for pull in call.repo.pulls.values())))
    if call.query.get("sort") == "updated":
        pulls.sort(key=lambda pull: pull["updated_at"])
    default = "desc" if call.query.get("sort", "created") == "created" else "asc"
    return call.page(pulls[::-1] if call.query.get("direction", default) == "desc" else pulls)


@route("GET", "/{repo}/pulls/{n}", READ)
async def get_pull(call):
    return found(call.github.version_at(call.moment, call.pull))


@route("GET", "/{repo}/pulls/{n}/files", READ)
async def list_files(call):
    change = await to_thread(call.repo.git.change, call.pull.base_tip, call.pull.head)
    return call.page([file.json() for file in list(change.values())[:3000]])


@route("GET", "/{repo}/pulls/{n}/commits", READ)
async def list_commits(call):
    return call.page((await to_thread(call.repo.git.log, call.pull.base_tip, call.pull.head))[:250])


@route("GET", "/{repo}/commits/{sha}/pulls", READ)
async def list_pulls_of_commit(call):
    """Lists every pull request that contains the commit, not only at its head. A fork's are not found until merged."""
    sha = await commit_named(call, call.params["sha"])
    pulls = []
    for pull in call.repo.pulls.values():
        if pull.merge_commit or (pull.state == "open" and not pull.fork):
            commits = await to_thread(call.repo.git.log, pull.base_tip, pull.head)
            if sha in (pull.merge_commit, *(commit["sha"] for commit in commits)):
                pulls.append(pull.listed_json())
    return call.page(pulls)


@route("GET", "/{repo}/git/ref/heads/{branch}", "contents:read")
async def get_branch_ref(call):
    sha = found(call.repo.branches.get(call.params["branch"]))
    return {"ref": f"refs/heads/{call.params['branch']}", "object": {"type": "commit", "sha": sha}}


@route("GET", r"/{repo}/compare/{base}\.\.\.{head}", "contents:read")
async def compare(call):
    paged = "page" in call.query or "per_page" in call.query
    size, page = call.per_page if paged else 250, call.number("page", 1)
    return await to_thread(_compare, call.repo.git, call.params["base"], call.params["head"], size, page)


def _compare(git, base_name, head_name, size, page):
    base, head = found(git.resolve(base_name)), found(git.resolve(head_name))
    merge_base = git.merge_base(base, head)
    if merge_base is None:
        raise ApiError(404, f"No common ancestor between {base_name} and {head_name}.")
    ahead, behind = git.log(base, head), git.log(head, base)
    if ahead and behind:
        status = "diverged"
    elif ahead:
        status = "ahead"
    elif behind:
        status = "behind"
    else:
        status = "identical"
    comparison = {
        "status": status,
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "base_commit": git.show(base),
        "merge_base_commit": git.show(merge_base),
        "commits": ahead[(page - 1) * size : page * size],
    }
    if page == 1:
        comparison["files"] = [file.json() for file in list(git.diff(merge_base, head).values())[:300]]
    return comparison
