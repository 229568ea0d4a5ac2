"""JSON logs. Each line has the ids of the work that is under way, and never source code or secrets."""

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
_MAX_MESSAGE_LENGTH = 2000
_MAX_FRAMES = 8


@contextmanager
def log_context(**ids: object) -> Iterator[None]:
    """Adds these ids to every line that is logged inside the block. Empty ones are left out."""
    added = {name: value for name, value in ids.items() if value}
    token = _ids.set({**(_ids.get() or {}), **added})
    try:
        yield
    finally:
        _ids.reset(token)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": redact(record.getMessage())[:_MAX_MESSAGE_LENGTH],
            **(_ids.get() or {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An unknown exception's text may quote what was being parsed, so only its type and location are logged.
            line["error"] = error.message if isinstance(error, DiffproofError) else type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)[-_MAX_FRAMES:]
            line["trace"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line)


def log_as_json() -> None:
    """Sends all logs, including those of libraries, to standard error as JSON."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # DBOS adds a plain-text handler of its own unless it finds one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
