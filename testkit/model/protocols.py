"""The three providers' protocols, as their servers read, check and write them."""

import hashlib
import json
from dataclasses import dataclass, field

from testkit.model.streams import chat_events, message_events, response_events


class Invalid(Exception):
    """The real service would answer 400."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


@dataclass
class Turn:
    role: str
    texts: list = field(default_factory=list)
    calls: list = field(default_factory=list)  # (id, name, arguments as text)
    results: list = field(default_factory=list)  # (id, text)
    thoughts: list = field(default_factory=list)

    @property
    def text(self):
        calls = [f"{name} {arguments}" for _, name, arguments in self.calls]
        return "\n".join([*(text for _, text in self.results), *self.texts, *calls])


class Turns(list):
    def of(self, role):
        """Returns the turn that a message of this role belongs to, starting a new one if the role changes."""
        if not self or self[-1].role != role:
            self.append(Turn(role))
        return self[-1]

    def add_result(self, id_, content):
        require(not self.of("user").texts, "tool results must come before text")
        self[-1].results.append((id_, text_of(content)))

    def check(self):
        require(self and self[0].role == self[-1].role == "user", "the first and last turns must be the user's")
        asked = []
        for turn in self:
            require(turn.texts or turn.calls or turn.results, "a turn is empty")
            require(all(text.strip() for text in turn.texts), "text must not be blank")
            require(all(text.strip() for _, text in turn.results), "a tool result must not be blank")
            require(sorted(asked) == sorted(id_ for id_, _ in turn.results), "each tool call needs exactly one result")
            require(all(parse_object(arguments) is not None for *_, arguments in turn.calls), "arguments must be JSON")
            asked = [id_ for id_, *_ in turn.calls]
        ids = [id_ for turn in self for id_, *_ in turn.calls]
        require(len(ids) == len(set(ids)), "tool call ids must be unique")


def text_of(content):
    return content if isinstance(content, str) else "\n".join(block["text"] for block in content)


def parse_object(arguments):
    """Returns the JSON object in the text, or None if it is not one."""
    try:
        value = json.loads(arguments)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def signature(thought):
    return hashlib.sha256(ascii(thought).encode()).hexdigest() * 4


def openai_error(status, code, message):
    return status, {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


class Anthropic:
    model, base, path = "claude-sonnet-4-6", "", "/v1/messages"
    events = staticmethod(message_events)

    def key(self, headers):
        return headers.get("x-api-key")

    def read(self, body):
        require(body.get("max_tokens", 0) >= 1, "max_tokens is required")
        budget = body.get("thinking", {}).get("budget_tokens")
        require(budget is None or 1024 <= budget < body["max_tokens"], "budget_tokens must be below max_tokens")
        require(body.get("tool_choice", {"type": "auto"})["type"] == "auto", "tool choice cannot be forced")
        turns, breakpoints = Turns(), 0
        for message in body["messages"]:
            content = message["content"]
            require(content, "content must not be empty")
            turn = turns.of(message["role"])
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            for block in blocks:
                if "cache_control" in block:
                    breakpoints += 1
                if block["type"] == "tool_use":
                    turn.calls.append((block["id"], block["name"], json.dumps(block["input"])))
                elif block["type"] == "tool_result":
                    turns.add_result(block["tool_use_id"], block["content"])
                elif block["type"] == "thinking":
                    require(block["signature"] == signature(block["thinking"]), "thinking was modified")
                    turn.thoughts.append(block["thinking"])
                else:
                    turn.texts.append(block["text"])
        require(breakpoints <= 3, "too many cache breakpoints")
        tools = [(tool["name"], tool["input_schema"], tool.get("strict")) for tool in body.get("tools", [])]
        return text_of(body.get("system", "")), tools, turns

    def write(self, answer, model, id_, read, written):
        content = []
        if answer.thought:
            content.append({"type": "thinking", "thinking": answer.thought, "signature": signature(answer.thought)})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        # This format cannot express broken JSON: the service hands over what it could parse.
        content += [
            {"type": "tool_use", "id": f"toolu_{id_}_{index}", "name": name, "input": parse_object(arguments) or {}}
            for index, (name, arguments) in enumerate(answer.calls)
        ]
        whole = "tool_use" if answer.calls else "end_turn"
        return {
            "id": f"msg_{id_}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": {"whole": whole, "cut": "max_tokens", "refused": "refusal"}[answer.ending],
            "stop_sequence": None,
            "usage": {
                "input_tokens": read,
                "output_tokens": written,
                "cache_read_input_tokens": 0,
                "cache_creation_input_tokens": 0,
            },
        }

    def error(self, fault, status, message):
        kinds = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}
        status, kind, message = {
            "overflow": (400, kinds[400], "prompt is too long: 250000 tokens > 200000 maximum"),
            "no_credit": (400, kinds[400], "Your credit balance is too low to access the API."),
            "bad_key": (401, "authentication_error", "invalid x-api-key"),
        }.get(fault, (status, kinds.get(status, "api_error"), message))
        return status, {"type": "error", "error": {"type": kind, "message": message}}


class Responses:
    """OpenAI's Responses API."""

    model, base, path = "gpt-5.4", "/v1", "/v1/responses"
    events = staticmethod(response_events)

    def key(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def read(self, body):
        require(body.get("store") is False, "store must be false")
        require("max_tokens" not in body and body.get("max_output_tokens", 0) >= 16, "max_output_tokens is required")
        require(body.get("tool_choice", "auto") == "auto", "tool choice cannot be forced")
        system, turns = [body["instructions"]] if body.get("instructions") else [], Turns()
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call":
                turns.of("assistant").calls.append((item["call_id"], item["name"], item["arguments"]))
            elif kind == "function_call_output":
                turns.add_result(item["call_id"], item["output"])
            elif kind == "reasoning":
                thought = "".join(part["text"] for part in item["summary"])
                require(item.get("encrypted_content") == signature(thought), "reasoning was not stored")
                turns.of("assistant").thoughts.append(thought)
            elif item["role"] in ("system", "developer"):
                system.append(text_of(item["content"]))
            else:
                turns.of(item["role"]).texts.append(text_of(item["content"]))
        # Here a tool is strict unless it says otherwise.
        tools = [(tool["name"], tool["parameters"], tool.get("strict", True)) for tool in body.get("tools", [])]
        return "\n".join(system), tools, turns

    def write(self, answer, model, id_, read, written):
        output = []
        if answer.thought:
            summary = [{"type": "summary_text", "text": answer.thought}]
            sealed = signature(answer.thought)
            output.append({"type": "reasoning", "id": f"rs_{id_}", "summary": summary, "encrypted_content": sealed})
        message = {"type": "message", "id": f"msg_{id_}", "role": "assistant", "status": "completed"}
        if answer.ending == "refused":
            output.append(message | {"content": [{"type": "refusal", "refusal": "I cannot help with that."}]})
        elif answer.text:
            output.append(message | {"content": [{"type": "output_text", "text": answer.text, "annotations": []}]})
        for index, (name, arguments) in enumerate(answer.calls):
            ids = {"id": f"fc_{id_}_{index}", "call_id": f"call_{id_}_{index}"}
            output.append({"type": "function_call", "name": name, "arguments": arguments, **ids})
        is_cut = answer.ending == "cut"
        return {
            "id": f"resp_{id_}",
            "object": "response",
            "created_at": 1_700_000_000,
            "model": model,
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def error(self, fault, status, message):
        return {
            "overflow": openai_error(400, "context_length_exceeded", "Your input exceeds the context window."),
            "no_credit": openai_error(429, "insufficient_quota", "You exceeded your current quota."),
            "bad_key": openai_error(401, "invalid_api_key", "The API key is not correct."),
        }.get(fault, openai_error(status, "rate_limit_exceeded" if status == 429 else None, message))


class Chat(Responses):
    """The Chat Completions API, as compatible servers offer it."""

    model, path = "qwen3-coder", "/v1/chat/completions"
    events = staticmethod(chat_events)

    def read(self, body):
        require(body.get("max_tokens", 0) >= 1, "this server reads only max_tokens")
        require(body.get("tool_choice", "auto") == "auto", "tool choice cannot be forced")
        system, turns = "", Turns()
        for index, message in enumerate(body["messages"]):
            role = message["role"]
            if role == "system":
                require(index == 0, "there can be one system message, at the start")
                system = text_of(message["content"])
            elif role == "tool":
                turns.add_result(message["tool_call_id"], message["content"])
            else:
                require(role in ("user", "assistant"), "unknown role")
                turn = turns.of(role)
                require(not turn.texts, "roles must alternate")
                if message.get("content") is not None:
                    turn.texts.append(text_of(message["content"]))
                turn.thoughts += [message[key] for key in ("reasoning_content", "reasoning") if message.get(key)]
                for call in message.get("tool_calls", []):
                    turn.calls.append((call["id"], call["function"]["name"], call["function"]["arguments"]))
        functions = [tool["function"] for tool in body.get("tools", [])]
        return system, [(tool["name"], tool["parameters"], tool.get("strict")) for tool in functions], turns

    def write(self, answer, model, id_, read, written):
        message = {"role": "assistant", "content": answer.text or None}
        if answer.thought:
            message["reasoning_content"] = answer.thought
        if answer.calls:
            message["tool_calls"] = [
                {"id": f"call_{id_}_{index}", "type": "function", "function": {"name": name, "arguments": arguments}}
                for index, (name, arguments) in enumerate(answer.calls)
            ]
        whole = "tool_calls" if answer.calls else "stop"
        finish = {"whole": whole, "cut": "length", "refused": "content_filter"}[answer.ending]
        # Gemini counts its thinking only in the total.
        unlisted = min(len(answer.thought) // 4, written) if model.startswith("gemini") else 0
        return {
            "id": f"chatcmpl-{id_}",
            "object": "chat.completion",
            "provider": "Fake",  # OpenRouter names its backend.
            "created": 1_700_000_000,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": read, "completion_tokens": written - unlisted, "total_tokens": read + written},
        }

    def error(self, fault, status, message):
        if fault == "overflow":
            return openai_error(400, 400, "This model's maximum context length is 32768 tokens.")
        return super().error(fault, status, message)


class Bedrock(Anthropic):
    model, base, path = "anthropic.claude-sonnet-4-6", "/anthropic", "/anthropic/v1/messages"
    key = Responses.key


class Vertex(Anthropic):
    base, path = "/v1", "/v1/projects/{project}/locations/{region}/publishers/anthropic/models/{model}:streamRawPredict"
    key = Responses.key

    def read(self, body):
        require("model" not in body and "anthropic_version" in body, "the body names the version, and not the model")
        return super().read(body)


CLOUDS = {"bedrock": Bedrock(), "vertex": Vertex()}
PROTOCOLS = {"anthropic": Anthropic(), "openai": Responses(), "compatible": Chat()}
