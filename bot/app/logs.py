"""JSON logs that carry the ids of the work in hand, and never source or secrets."""

import json
import logging
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from bot.core.errors import DiffproofError
from bot.source.redaction import redact

log = logging.getLogger("diffproof")
_ids: ContextVar[Mapping[str, object] | None] = ContextVar("ids", default=None)


@contextmanager
def log_context(**ids: object) -> Iterator[None]:
    token = _ids.set({**(_ids.get() or {}), **{name: value for name, value in ids.items() if value}})
    try:
        yield
    finally:
        _ids.reset(token)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": redact(record.getMessage())[:2000],
            **(_ids.get() or {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An unknown exception's text may quote what was being parsed, so only its type and place are logged.
            line["error"] = error.message if isinstance(error, DiffproofError) else type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)[-8:]
            line["trace"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line)


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # DBOS adds a plain-text handler of its own unless it finds one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
