"""What goes to a model and what comes back, in no provider's terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from bot.core.errors import DiffproofError

Json = dict[str, Any]
ErrorKind = Literal["overflow", "transient", "fatal", "rejected"]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True)
class Call:
    """One use of a tool. `arguments` is None where they are not a JSON object; `id` is None if it came as text."""

    name: str
    arguments: Json | None
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """None where the provider reported nothing. `input_tokens` includes the cached ones."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """`calls` holds the tool calls or, if there were none, the one that the text spells out as JSON."""

    calls: tuple[Call, ...]
    text: str
    ending: Literal["whole", "cut", "refused"]
    usage: Usage
    request_bytes: int
    # The provider's own message, so that reasoning data goes back untouched.
    native: object = field(default=None, repr=False)
    # The bodies, kept for debugging. A streamed response is joined into one.
    raw_request: bytes = field(default=b"", repr=False)
    raw_response: bytes = field(default=b"", repr=False)
    # The server counted too few input tokens to have read the whole prompt.
    prompt_was_cut: bool = False


@dataclass(frozen=True, slots=True)
class Prompt:
    """Our turn: a result for each tool call of the last reply, by its id, and then text, which ends the last one."""

    text: str
    results: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    tools: tuple[Tool, ...]
    turns: tuple[Prompt | Reply, ...]
    max_output_tokens: int


class ModelError(DiffproofError):
    """A call that gave no usable reply.

    `overflow`: the request does not fit the model. `transient`: worth a retry.
    `fatal`: no call to this model will work (key, credit, name). `rejected`: this request will not work.
    `maybe_billed` is set where the provider may have done the work, as after a timeout. `is_for_rate` marks a refusal
    under a rate limit, and `is_down` a failure that no request's content can have caused. `corrected` is the request
    to send at once instead, where the provider refused a setting that we can do without.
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
        is_for_rate: bool = False,
        is_down: bool = False,
        corrected: Request | None = None,
    ) -> None:
        super().__init__(message, remedy)
        self.kind = kind
        self.request_bytes = request_bytes
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed
        self.is_for_rate = is_for_rate
        self.is_down = is_down
        self.corrected = corrected


class Model(Protocol):
    @property
    def name(self) -> str:
        """As the operator wrote it: `provider:model`."""

    @property
    def fingerprint(self) -> str:
        """Changes with anything that changes its answers (name, address, effort), and not with its key."""

    def size(self, request: Request) -> int:
        """Never less than the bytes that `send` would put on the wire, and close to them."""

    def cost(self, request_bytes: int, output_tokens: int) -> float | None:
        """The most that such a call is expected to cost in US$, or None for a model with no known price."""

    async def send(self, request: Request, *, max_bytes: int, timeout: float) -> Reply:
        """Exactly one HTTP request, with no retry, and none if its body would pass `max_bytes`. Raises ModelError."""
