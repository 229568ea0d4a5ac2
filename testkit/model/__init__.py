"""A scripted model behind real HTTP, in any of the three providers' protocols.

    async with FakeModel(protocol="anthropic") as model:
        model.script = lambda request: call("record_review", {"findings": [], "completed": list(request.scopes)})

Leaving the block fails the test if a request was invalid, or if the script raised.
"""

from testkit.model.answers import (
    Answer,
    bad_key,
    call,
    clean,
    combined,
    cut,
    cut_prompt,
    empty,
    error,
    events,
    hang_up,
    interrupted,
    no_credit,
    overflow,
    raw,
    refusal,
    slow,
    stall,
    text,
    thought,
)
from testkit.model.protocols import CLOUDS, PROTOCOLS
from testkit.model.rate_limit import RateLimit
from testkit.model.server import FakeModel, ModelRequest
from testkit.model.window import Window

__all__ = [
    "CLOUDS",
    "PROTOCOLS",
    "Answer",
    "FakeModel",
    "ModelRequest",
    "RateLimit",
    "Window",
    "bad_key",
    "call",
    "clean",
    "combined",
    "cut",
    "cut_prompt",
    "empty",
    "error",
    "events",
    "hang_up",
    "interrupted",
    "no_credit",
    "overflow",
    "raw",
    "refusal",
    "slow",
    "stall",
    "text",
    "thought",
]
