"""What a person sees on a pull request."""

import asyncio
import re
import time

from testkit.harness import until


def title(check):
    return check["output"]["title"]


def summary(check):
    return check["output"]["summary"]


def findings_on(pull):
    return [comment for comment in pull.review_comments if not comment.get("in_reply_to_id")]


def id_of(comment):
    return re.search(r"<sub>`(\w{6})`", comment["body"])[1]


def said(pull):
    """Our comments in the conversation."""
    return [comment["body"] for comment in pull.issue_comments if comment["user"]["login"] == pull.github.bot_login]


async def answer_to(pull, text, **options):
    """Gives a command that gets words in return."""
    before = len(said(pull))
    await pull.comment(text, **options)
    return (await until(lambda: said(pull)[before:]))[0]


async def reaction_to(pull, text, **options):
    comment = await pull.comment(text, **options)
    (reaction,) = await until(lambda: pull.reactions(comment))
    return reaction


async def settled(pull):
    """Events of a pull request are handled in order, so once this one is answered, so are the earlier ones."""
    assert await reaction_to(pull, "/review", user="passer-by") == "confused"


async def next_second():
    """GitHub's times are in whole seconds."""
    await asyncio.sleep(1.05 - time.time() % 1)
