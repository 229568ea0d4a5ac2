"""The base of every stored value, and the hash that identifies content."""

import hashlib
import json
from json.encoder import encode_basestring

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


def digest(*parts: object) -> str:
    """A stable hash of JSON-like parts."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def sent_size(text: str) -> int:
    """Bytes that `text` takes inside a JSON request."""
    return len(encode_basestring(text).encode()) - 2
