"""What a scripted model can answer, independent of the provider's protocol."""

import json
from dataclasses import dataclass, replace

from testkit.model.streams import encode_event


@dataclass(frozen=True)
class Answer:
    calls: tuple = ()  # (name, arguments as text)
    text: str = ""
    thought: str = ""
    ending: str = "whole"
    fault: str | None = None
    status: int = 200
    retry_after: float | str | None = None
    body: bytes | None = None
    reads_all: bool = True
    message: str = "The request failed."
    content_type: str = "application/json"
    # How the stream ends early, and the share of its events that come first.
    interruption: str | None = None
    share: float = 1
    seconds_between_events: float = 0

    def __add__(self, other):
        return replace(
            self, calls=self.calls + other.calls, text=self.text + other.text, thought=self.thought + other.thought
        )


def combined(answer):
    """Returns one answer from what a script returned, which may be a list of answers."""
    return answer if isinstance(answer, Answer) else sum(answer, Answer())


def call(name, arguments):
    """Returns a tool call. For several calls, add them or return a list.

    Arguments that are a string are sent as they are, so they can be broken JSON.
    """
    return Answer(calls=((name, arguments if isinstance(arguments, str) else json.dumps(arguments)),))


def text(content):
    return Answer(text=content)


def thought(content):
    """Returns reasoning, which the client must send back untouched."""
    return Answer(thought=content)


def cut(answer):
    """Returns the answer as if the output limit were reached halfway through its last call, or its text."""
    answer = combined(answer)
    if not answer.calls:
        return replace(answer, text=answer.text[: len(answer.text) // 2], ending="cut")
    name, arguments = answer.calls[-1]
    return replace(answer, calls=(*answer.calls[:-1], (name, arguments[: len(arguments) // 2])), ending="cut")


def refusal():
    """Answers that the model declines the request."""
    return Answer(ending="refused")


def empty():
    return Answer()


def overflow():
    """Answers that the prompt exceeds the context window."""
    return Answer(fault="overflow")


def error(status, retry_after=None, message=Answer.message):
    return Answer(fault="error", status=status, retry_after=retry_after, message=message)


def interrupted(answer, how="close", share=0.5):
    """Returns the answer in a stream that ends early, by a clean "close", an "abort", a "stall" or an "error" event."""
    return replace(combined(answer), interruption=how, share=share)


def slow(answer, seconds_between_events):
    return replace(combined(answer), seconds_between_events=seconds_between_events)


def events(*values):
    """Answers with exactly these server-sent events."""
    return Answer(body=b"".join(map(encode_event, values)), content_type="text/event-stream")


def no_credit():
    return Answer(fault="no_credit")


def bad_key():
    return Answer(fault="bad_key")


def cut_prompt(answer):
    """Answers as if all were well, but reports having read 500 tokens. It shows in prompts of some 6 KB or more."""
    return replace(combined(answer), reads_all=False)


def stall():
    """Never answers."""
    return Answer(fault="stall")


def hang_up():
    """Drops the connection without an answer."""
    return Answer(fault="hang_up")


def raw(body, status=200):
    """Answers with exactly these bytes, or this value as JSON."""
    return Answer(status=status, body=body if isinstance(body, bytes) else json.dumps(body).encode())


def clean(request):
    """Finds nothing, and supports every candidate."""
    if request.stage == "review":
        return call("record_review", {"findings": [], "completed": list(request.scopes), "limitations": []})
    if request.stage == "verdicts":
        verdict = {"verdict": "supported", "introduced": True, "reason": "The source shows it.", "evidence": []}
        return call("record_verdicts", {"verdicts": [{"id": id_, **verdict} for id_ in request.candidates]})
    if request.stage == "reproduction":
        return call("record_reproduction", {"script": "", "declined": "No script can show it."})
    return call(f"record_{request.stage}", {}) if request.stage else text("OK")
