"""One tiny call, to learn whether a model's name, address and key work."""

from bot.core.exchange import Model, Prompt, Request, Tool

_SECONDS = 60
_TOOL = Tool("unused", "Do not call this.", {"type": "object", "properties": {"text": {"type": "string"}}})


async def try_model(model: Model, max_output_tokens: int) -> None:
    """Raises ModelError. Like a review, it offers a tool and names a limit on output: a provider may refuse either."""
    request = Request("This tests the connection.", (_TOOL,), (Prompt("Answer with the word OK."),), max_output_tokens)
    await model.send(request, max_bytes=model.size(request), timeout=_SECONDS)
