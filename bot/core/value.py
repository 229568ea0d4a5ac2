"""The base class of every stored value, the hash that identifies content, and the size of text in a request."""

import hashlib
import json
from json.encoder import encode_basestring

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


def digest(*parts: object) -> str:
    """Returns a stable hash of values that can be written as JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def sent_size(text: str) -> int:
    """Returns the bytes that a text takes inside a JSON request, without the quotes around it."""
    return len(encode_basestring(text).encode()) - 2
