"""The GraphQL schema: review threads, and resolving them."""

from functools import partial

from .api import check_fields, route
from .graphql import Parser, QueryError, connection, select


@route("POST", "/api/graphql", "token")
async def graphql(call):
    check_fields(call.body, ["query"], query=str)
    roots = {
        "query": {"__typename": "Query", "repository": partial(_repository, call), "node": partial(_node, call)},
        "mutation": {
            "__typename": "Mutation",
            "resolveReviewThread": partial(_set_resolved, call, set.add),
            "unresolveReviewThread": partial(_set_resolved, call, set.discard),
        },
    }
    try:
        kind, selection = Parser(call.body["query"], call.body.get("variables") or {}).operation()
        return {"data": select(roots[kind], selection)}
    except QueryError as error:
        # Errors come with status 200, and with `data` only if the query was well formed.
        data = {"data": {field.alias: None for field in selection}} if "type" in error.json else {}
        return data | {"errors": [error.json]}


def _may_resolve(call):
    return call.token.allows("pull_requests:write") and call.token.allows("contents:write")


def _require(allowed):
    if not allowed:
        raise QueryError("Resource not accessible by integration", "FORBIDDEN")


def _first_comments(pull):
    return [comment for comment in pull.review.published if "in_reply_to_id" not in comment]


def _repository(call, owner, name):
    repo = call.github.find_repo(f"{owner}/{name}")
    if repo is None or not call.token.reaches(repo):
        raise QueryError(f"Could not resolve to a Repository with the name '{owner}/{name}'.", "NOT_FOUND")

    def pull_request(number):
        if number not in repo.pulls:
            raise QueryError(f"Could not resolve to a PullRequest with the number of {number}.", "NOT_FOUND")
        return _pull(call, repo.pulls[number])

    return {"__typename": "Repository", "id": f"R_{repo.id}", "pullRequest": pull_request}


def _pull(call, pull):
    _require(call.token.allows("pull_requests:read"))
    return {
        "__typename": "PullRequest",
        "id": f"PR_{pull.id}",
        "number": pull.number,
        "headRefOid": pull.head,
        "reviewThreads": connection(_first_comments(pull), partial(_thread, call, pull)),
    }


def _thread(call, pull, first):
    resolved = first["id"] in pull.review.resolved
    return {
        "__typename": "PullRequestReviewThread",
        "id": f"PRRT_{first['id']}",
        "isResolved": resolved,
        "isOutdated": first["line"] is None,
        "viewerCanResolve": _may_resolve(call) and not resolved,
        "viewerCanUnresolve": _may_resolve(call) and resolved,
        "path": first["path"],
        "line": first["line"],
        "comments": connection(pull.review.thread(first), _comment),
    }


def _comment(comment):
    user = comment["user"]
    return {
        "__typename": "PullRequestReviewComment",
        "id": comment["node_id"],
        "fullDatabaseId": str(comment["id"]),  # a BigInt is a string; the deprecated databaseId is left out
        "body": comment["body"],
        "url": comment["html_url"],
        "author": {"__typename": user["type"], "login": user["login"].removesuffix("[bot]")},
    }


def _pulls(call):
    return [pull for repo in call.github.repos if call.token.reaches(repo) for pull in repo.pulls.values()]


def _find_thread(call, node_id):
    for pull in _pulls(call):
        for first in _first_comments(pull):
            if node_id == f"PRRT_{first['id']}":
                return pull, first
    raise QueryError(f"Could not resolve to a node with the global id of '{node_id}'", "NOT_FOUND")


def _node(call, id):
    pull = next((pull for pull in _pulls(call) if id == f"PR_{pull.id}"), None)
    return _pull(call, pull) if pull else _thread(call, *_find_thread(call, id))


def _set_resolved(call, change, input):
    pull, first = _find_thread(call, input.get("threadId"))
    _require(_may_resolve(call))
    change(pull.review.resolved, first["id"])
    return {"__typename": "Payload", "clientMutationId": None, "thread": _thread(call, pull, first)}
