"""The provider-independent types for requests to a model and for its replies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from bot.core.errors import DiffproofError

Json = dict[str, Any]
ErrorKind = Literal["overflow", "transient", "fatal", "rejected"]


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that the model may call. `schema` is the JSON Schema of its arguments."""

    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True)
class Call:
    """One call of a tool by the model."""

    name: str
    # None if they are not a JSON object.
    arguments: Json | None
    # None if the model wrote the call as JSON text.
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """A call's token counts and cost.

    A field is None if the provider did not report it. `input_tokens` includes the cached ones.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """The model's turn in a conversation."""

    # The tool calls or, if there were none, the one call that the text contains as JSON.
    calls: tuple[Call, ...]
    text: str
    # `cut` if the model was stopped early, as by the output limit. `refused` if it declined to answer.
    ending: Literal["whole", "cut", "refused"]
    usage: Usage
    request_bytes: int
    # The provider's own message, so that later requests can send its reasoning data back unchanged.
    native: object = field(default=None, repr=False)
    # The bodies, kept for debugging. A streamed response is joined into one.
    raw_request: bytes = field(default=b"", repr=False)
    raw_response: bytes = field(default=b"", repr=False)
    # Whether the server counted too few input tokens to have read the whole prompt.
    prompt_was_cut: bool = False


@dataclass(frozen=True, slots=True)
class Prompt:
    """Our turn in a conversation.

    `results` has a result for each tool call of the previous reply, by the call's id. If there are any, `text` is
    appended to the last one.
    """

    text: str
    results: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Request:
    """Everything that one call sends: the system prompt, the tools, and the conversation so far."""

    system: str
    tools: tuple[Tool, ...]
    turns: tuple[Prompt | Reply, ...]
    max_output_tokens: int


class ModelError(DiffproofError):
    """A call that gave no usable reply.

    `kind` is one of:
        overflow: the request is too large for the model.
        transient: a retry may work.
        fatal: no call to this model will work, as with a wrong key or name, or no credit.
        rejected: this request will not work, but others may.

    Other attributes:
        `maybe_billed`: the provider may have done the work, as after a timeout.
        `is_rate_limit`: the call was refused under a rate limit.
        `is_down`: the failure cannot have been caused by the request's content.
        `corrected_request`: a request to send at once instead, without an optional setting that the provider refused.
    """

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        remedy: str = "",
        *,
        request_bytes: int = 0,
        retry_after: float | None = None,
        maybe_billed: bool = False,
        is_rate_limit: bool = False,
        is_down: bool = False,
        corrected_request: Request | None = None,
    ) -> None:
        super().__init__(message, remedy)
        self.kind = kind
        self.request_bytes = request_bytes
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed
        self.is_rate_limit = is_rate_limit
        self.is_down = is_down
        self.corrected_request = corrected_request


class Model(Protocol):
    """A language model that can be called. `bot.model.client.Client` implements it."""

    @property
    def name(self) -> str:
        """The name as the operator wrote it: `provider:model`."""

    @property
    def fingerprint(self) -> str:
        """A hash of the settings that affect the answers: name, address and effort, but not the key."""

    def size(self, request: Request) -> int:
        """Returns a close upper bound on the bytes that `send` would send."""

    def cost(self, request_bytes: int, output_tokens: int) -> float | None:
        """Returns the most that such a call is expected to cost in US$, or None if the price is not known."""

    async def send(self, request: Request, *, max_bytes: int, timeout: float) -> Reply:
        """Makes one HTTP request, with no retry, and returns the reply or raises ModelError.

        Nothing is sent if the body would be larger than `max_bytes`.
        """
