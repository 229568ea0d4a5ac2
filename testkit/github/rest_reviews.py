"""Reviews and review comments."""

import asyncio
import re

from .anchors import BY_FIELD, AnchorError, resolve_anchor
from .api import (
    BODY_TOO_LONG,
    ApiError,
    by_id,
    check_fields,
    comment_body,
    created,
    found,
    invalid_request,
    no_content,
    route,
    timestamp,
    too_long,
    validation_failed,
)
from .rest_issues import edit, react, require_own

READ, WRITE = "pull_requests:read", "pull_requests:write"
COMMENT = "PullRequestReviewComment"
STATES = {None: "PENDING", "COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
SIDES = ("LEFT", "RIGHT")
DRAFT_FIELDS = {
    "path": str,
    "body": str,
    "line": int,
    "side": SIDES,
    "start_line": int,
    "start_side": SIDES,
    "position": int,
}
FULL_SHA = re.compile("[0-9a-f]{40}")


def unprocessable(*faults):
    return ApiError(422, "Unprocessable Entity", [" and ".join(dict.fromkeys(faults))])


def _change_at(pull, commit):
    """Returns a commit's diff and its merge base, or None if the repository lacks the commit."""
    git, tip = pull.repo.git, pull.base_tip
    if FULL_SHA.fullmatch(commit) and git.resolve(commit):
        return git.change(tip, commit), git.merge_base(tip, commit)
    return None


def _check_drafts(drafts):
    for index, draft in enumerate(drafts):
        check_fields(draft, **DRAFT_FIELDS)
        missing = [key for key in ("path", "body") if key not in draft]
        if "line" not in draft and "position" not in draft:
            missing.append("position")
        faults = [
            f"{key} (Field is not defined on DraftPullRequestReviewComment)" for key in draft - DRAFT_FIELDS.keys()
        ]
        faults += [f"{key} (Expected value to not be null)" for key in missing]
        if faults:
            listed = ", ".join(f"{index}.{fault}" for fault in faults)
            variable = "Variable $comments of type [DraftPullRequestReviewComment]"
            raise unprocessable(f"{variable} was provided invalid value for {listed}")


def _check_submission(call, event, body, drafts):
    if event not in STATES:
        raise unprocessable("Variable $event of type PullRequestReviewEvent was provided invalid value")
    if event in ("APPROVE", "REQUEST_CHANGES") and call.login == call.pull.author:
        raise unprocessable(
            f"Can not {'approve' if event == 'APPROVE' else 'request changes on'} your own pull request"
        )
    if event in ("COMMENT", "REQUEST_CHANGES") and not body.strip() and not drafts:
        raise unprocessable(
            "" if event == "COMMENT" else "You need to leave a comment indicating the requested changes."
        )
    if any(map(too_long, [body, *(draft["body"] for draft in drafts)])):
        raise unprocessable(BODY_TOO_LONG)
    if not all(draft["body"].strip() for draft in drafts):
        raise unprocessable("Body can't be blank")


async def _publish(call, pull, comments):
    await asyncio.to_thread(pull.review.follow_head)
    for comment in comments:
        call.repo.echo_webhook(pull.review.delivery("created", comment, call.login))


@route("POST", "/{repo}/pulls/{n}/reviews", WRITE)
async def create_review(call):
    pull, request = call.pull, call.body or {}
    check_fields(request, commit_id=str, body=str, event=str, comments=list)
    commit, body, drafts = request.get("commit_id", pull.head), request.get("body", ""), request.get("comments", [])
    event = request.get("event")
    _check_drafts(drafts)
    _check_submission(call, event, body, drafts)
    if not FULL_SHA.fullmatch(commit):
        raise unprocessable("Variable $commitOID of type GitObjectID was provided invalid value")
    known = await asyncio.to_thread(_change_at, pull, commit)
    if known is None:
        raise unprocessable("The commitOID is not part of the pull request")
    if pull.review.has_draft(call.login):
        raise unprocessable("User can only have one pending review per pull request")

    (change, merge_base), anchors, faults = known, [], []
    for draft in drafts:
        try:
            anchors.append(resolve_anchor(change, draft, call.github.refused_anchors))
        except AnchorError as error:
            faults.append(str(error))
    if faults:
        raise unprocessable(*faults)

    review = pull.review.add_review(body, call.login, commit, STATES[event])
    comments = [
        pull.review.add_comment(review, draft["body"], anchor, merge_base)
        for draft, anchor in zip(drafts, anchors, strict=True)
    ]
    await _publish(call, pull, comments if event else [])
    return review


def _visible_reviews(call):
    return [one for one in call.pull.review.reviews if one["state"] != "PENDING" or one["user"]["login"] == call.login]


@route("GET", "/{repo}/pulls/{n}/reviews", READ)
async def list_reviews(call):
    return call.page(call.existing(_visible_reviews(call)))


@route("GET", "/{repo}/pulls/{n}/reviews/{id}", READ)
async def get_review(call):
    return by_id(_visible_reviews(call), call.params["id"])


@route("PUT", "/{repo}/pulls/{n}/reviews/{id}", WRITE)
async def edit_review(call):
    review = require_own(call, await get_review(call))
    review["body"] = comment_body(call, "PullRequestReview")
    return review


@route("DELETE", "/{repo}/pulls/{n}/reviews/{id}", WRITE)
async def delete_review(call):
    review, state = await get_review(call), call.pull.review
    if review["state"] != "PENDING":
        raise unprocessable("Can not delete a non-pending pull request review")
    for comment in state.of_review(review):
        state.remove(comment)
    state.reviews.remove(review)
    return review


@route("POST", "/{repo}/pulls/{n}/reviews/{id}/events", WRITE)
async def submit_review(call):
    review = await get_review(call)
    check_fields(call.body, ["event"], event=str, body=str)
    if review["state"] != "PENDING":
        raise unprocessable("Can not submit a non-pending pull request review")
    body, comments = call.body.get("body", review["body"]), call.pull.review.of_review(review)
    _check_submission(call, call.body["event"], body, comments)
    review |= {"body": body, "state": STATES[call.body["event"]], "submitted_at": timestamp()}
    await _publish(call, call.pull, comments)
    return review


@route("GET", "/{repo}/pulls/{n}/reviews/{id}/comments", READ)
async def list_comments_of_review(call):
    blank = dict.fromkeys(("line", "original_line", "side", "start_line", "original_start_line", "start_side"))
    return call.page([comment | blank for comment in call.pull.review.of_review(await get_review(call))])


@route("GET", "/{repo}/pulls/{n}/comments", READ)
async def list_comments(call):
    comments = [
        one for one in call.existing(call.pull.review.published) if one["updated_at"] >= call.query.get("since", "")
    ]
    return call.page(comments[::-1] if "sort" in call.query and call.query.get("direction") == "desc" else comments)


def _refuse_beside_draft(call):
    if call.pull.review.has_draft(call.login):
        raise validation_failed(
            "PullRequestReview", "user_id", "user_id can only have one pending review per pull request"
        )


@route("POST", "/{repo}/pulls/{n}/comments", WRITE)
async def create_comment(call):
    pull, request, body = call.pull, call.body, comment_body(call, COMMENT)
    check_fields(request, commit_id=str, in_reply_to=int, subject_type=("line", "file"), **DRAFT_FIELDS)
    if "in_reply_to" in request:
        return await _reply(call, request["in_reply_to"])
    check_fields(request, ["commit_id", "path"])
    if (request.get("subject_type") == "file") == ("line" in request or "position" in request):
        raise invalid_request('No subschema in "oneOf" matched. Give "line", "position" or "subject_type": "file".')
    known = await asyncio.to_thread(_change_at, pull, request["commit_id"])
    if known is None:
        raise validation_failed(COMMENT, "commit_id", "commit_id is not part of the pull request")
    _refuse_beside_draft(call)
    change, merge_base = known
    try:
        anchor = resolve_anchor(change, request, call.github.refused_anchors)
    except AnchorError as error:
        name, fault = BY_FIELD[str(error)]
        field = f"pull_request_review_thread.{name}"
        raise validation_failed(COMMENT, field, f"{field} {fault}") from None
    review = pull.review.add_review("", call.login, request["commit_id"], "COMMENTED")
    comment = pull.review.add_comment(review, body, anchor, merge_base)
    await _publish(call, pull, [comment])
    return created(comment)


@route("POST", "/{repo}/pulls/{n}/comments/{id}/replies", WRITE)
async def create_reply(call):
    return await _reply(call, call.params["id"])


async def _reply(call, comment_id):
    pull, body = call.pull, comment_body(call, COMMENT)
    first = by_id(call.existing(pull.review.published), comment_id)
    if "in_reply_to_id" in first:
        raise validation_failed(COMMENT, "in_reply_to", "in_reply_to must be the first comment of its thread")
    _refuse_beside_draft(call)
    reply = pull.review.add_reply(first, body, call.login)
    await _publish(call, pull, [reply])
    return created(reply)


def _find_comment(call):
    pairs = ((pull.review, comment) for pull in call.repo.pulls.values() for comment in pull.review.published)
    state, comment = found(next((pair for pair in pairs if pair[1]["id"] == int(call.params["id"])), None))
    return state, by_id(call.existing([comment]), comment["id"])


@route("GET", "/{repo}/pulls/comments/{id}", READ)
async def get_comment(call):
    return _find_comment(call)[1]


@route("PATCH", "/{repo}/pulls/comments/{id}", WRITE)
async def edit_comment(call):
    state, comment = _find_comment(call)
    changes = edit(call, comment, COMMENT)
    call.repo.echo_webhook(state.delivery("edited", comment, call.login, changes=changes))
    return comment


@route("DELETE", "/{repo}/pulls/comments/{id}", WRITE)
async def delete_comment(call):
    state, comment = _find_comment(call)
    state.remove(require_own(call, comment))
    call.repo.echo_webhook(state.delivery("deleted", comment, call.login))
    return no_content()


@route("POST", "/{repo}/pulls/comments/{id}/reactions", WRITE)
async def create_reaction(call):
    return react(call, _find_comment(call)[1])


@route("GET", "/{repo}/pulls/comments/{id}/reactions", READ)
async def list_reactions(call):
    return call.page(call.repo.reactions[_find_comment(call)[1]["id"]])
