"""Issues, conversation comments and reactions."""

from .api import ApiError, by_id, check_fields, comment_body, created, found, no_content, route, timestamp

REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


def require_own(call, comment):
    """Answers 403 unless the caller wrote the comment.

    This is stricter than GitHub, where a writer may change anyone's words. An App that does so has made a mistake.
    """
    if comment["user"]["login"] != call.login:
        raise ApiError(403, "Resource not accessible by integration")
    return comment


def edit(call, comment, resource):
    changes = {"body": {"from": require_own(call, comment)["body"]}}
    comment |= {"body": comment_body(call, resource), "updated_at": timestamp()}
    return changes


def react(call, comment):
    check_fields(call.body, ["content"], content=REACTIONS)
    reactions, content, user = call.repo.reactions[comment["id"]], call.body["content"], call.github.user(call.login)
    for reaction in reactions:
        if (reaction["content"], reaction["user"]) == (content, user):
            return reaction
    reactions.append({"id": call.github.next_id(), "content": content, "user": user, "created_at": timestamp()})
    return created(reactions[-1])


def _require_permission(call, issue, level):
    if issue.number not in call.repo.pulls:
        call.require(f"issues:{level}")
    elif level == "read":
        call.require("issues:read", "pull_requests:read")
    else:
        call.require("pull_requests:write")
    return issue


def _issue(call, level):
    return _require_permission(call, found(call.repo.issues.get(int(call.params["n"]))), level)


def _comment(call, level):
    pairs = ((issue, comment) for issue in call.repo.issues.values() for comment in issue.conversation)
    issue, comment = found(next((pair for pair in pairs if pair[1]["id"] == int(call.params["id"])), None))
    return _require_permission(call, issue, level), by_id(call.existing([comment]), comment["id"])


@route("GET", "/{repo}/issues/{n}", "token")
async def get_issue(call):
    return _issue(call, "read").issue_json()


@route("GET", "/{repo}/issues/{n}/comments", "token")
async def list_comments(call):
    since, comments = call.query.get("since", ""), call.existing(_issue(call, "read").conversation)
    return call.page([comment for comment in comments if comment["updated_at"] >= since])


@route("POST", "/{repo}/issues/{n}/comments", "token")
async def create_comment(call):
    issue = _issue(call, "write")
    comment = issue.add_comment(comment_body(call, "IssueComment"), call.login)
    call.repo.echo_webhook(issue.comment_delivery("created", comment, call.login))
    return created(comment)


@route("GET", "/{repo}/issues/comments/{id}", "token")
async def get_comment(call):
    return _comment(call, "read")[1]


@route("PATCH", "/{repo}/issues/comments/{id}", "token")
async def edit_comment(call):
    issue, comment = _comment(call, "write")
    changes = edit(call, comment, "IssueComment")
    call.repo.echo_webhook(issue.comment_delivery("edited", comment, call.login, changes=changes))
    return comment


@route("DELETE", "/{repo}/issues/comments/{id}", "token")
async def delete_comment(call):
    issue, comment = _comment(call, "write")
    issue.conversation.remove(require_own(call, comment))
    call.repo.echo_webhook(issue.comment_delivery("deleted", comment, call.login))
    return no_content()


@route("POST", "/{repo}/issues/comments/{id}/reactions", "token")
async def create_reaction(call):
    return react(call, _comment(call, "write")[1])


@route("GET", "/{repo}/issues/comments/{id}/reactions", "token")
async def list_reactions(call):
    return call.page(call.repo.reactions[_comment(call, "read")[1]["id"]])
