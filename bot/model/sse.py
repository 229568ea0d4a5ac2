"""Reads server-sent events from a response's bytes as they arrive."""

import json
from codecs import BOM_UTF8

from bot.core.model import Json

# Stands for the `[DONE]` that ends a chat stream.
DONE: Json = {"type": "done"}
_FINAL_EVENT_TYPES = ("done", "error", "message_stop", "response.completed", "response.incomplete", "response.failed")


class EventReader:
    """Collects the JSON of each event in `events`.

    It ignores the content type, because servers mislabel both streams and plain replies.
    """

    def __init__(self) -> None:
        self.events: list[Json] = []
        self._unfinished_line = bytearray()
        self._name = ""
        self._data: list[bytes] = []

    @property
    def has_ended(self) -> bool:
        """Whether an event that ends the stream has arrived."""
        return bool(self.events and (self.events[-1].get("type") in _FINAL_EVENT_TYPES or self.events[-1].get("error")))

    def feed(self, chunk: bytes) -> None:
        """Reads the next bytes of the response.

        Raises ValueError for an event that is not a JSON object, since skipping it would lose part of the reply.
        """
        *line_ends, rest = chunk.split(b"\n")
        for line_end in line_ends:
            line = bytes(self._unfinished_line + line_end)
            self._unfinished_line = bytearray()
            self._read_line(line.removesuffix(b"\r").removeprefix(BOM_UTF8))
        self._unfinished_line += rest

    def close(self) -> None:
        """Reads the last event, in case the response ended without a blank line."""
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
                self.events.append(_parse_event(name, data))


def _parse_event(name: str, data: bytes) -> Json:
    if data == b"[DONE]":
        return DONE
    value = json.loads(data.decode(errors="replace"))
    if not isinstance(value, dict):
        raise ValueError("an event is not an object")
    return {"type": name, **value} if name else value
