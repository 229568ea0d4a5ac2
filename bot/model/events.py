"""Reads server-sent events from a response's bytes as they arrive."""

import json

from bot.core.model import Json

DONE: Json = {"type": "done"}
_LAST_TYPES = ("done", "error", "message_stop", "response.completed", "response.incomplete", "response.failed")


class EventReader:
    """Collects each event's JSON. It goes by the bytes, as servers label streams and plain replies wrongly."""

    def __init__(self) -> None:
        self.events: list[Json] = []
        self._unfinished_line = bytearray()
        self._name = ""
        self._data: list[bytes] = []

    @property
    def has_ended(self) -> bool:
        """Whether the last event is one that nothing follows."""
        return bool(self.events and (self.events[-1].get("type") in _LAST_TYPES or self.events[-1].get("error")))

    def feed(self, chunk: bytes) -> None:
        """Raises ValueError for an event that is not a JSON object, since part of the reply would be lost with it."""
        *whole, rest = chunk.split(b"\n")
        for end in whole:
            line, self._unfinished_line = bytes(self._unfinished_line + end), bytearray()
            self._read_line(line.removesuffix(b"\r").removeprefix(b"\xef\xbb\xbf"))
        self._unfinished_line += rest

    def close(self) -> None:
        """Reads a last event that lacks its blank line."""
        self.feed(b"\n\n")

    def _read_line(self, line: bytes) -> None:
        field, _, value = line.partition(b":")
        if field == b"event":
            self._name = value.strip().decode(errors="replace")
        elif field == b"data":
            self._data.append(value)
        elif not line:
            name, data = self._name, b"\n".join(self._data).strip()
            self._name, self._data = "", []
            if data and name != "ping" and not self.has_ended:
                self.events.append(_event(name, data))


def _event(name: str, data: bytes) -> Json:
    if data == b"[DONE]":
        return DONE
    value = json.loads(data.decode(errors="replace"))
    if not isinstance(value, dict):
        raise ValueError("an event is not an object")
    return {"type": name, **value} if name else value
