"""Tells which lines of a Jupyter notebook are the source of its cells, and which only record what a run printed.

A file whose layout or content leaves any doubt about that is not taken for a notebook, and is reviewed as plain text.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

_KEY = re.compile(r'("(?:[^"\\]++|\\.)*+")\s*:\s*')
_OUTPUT_FIELDS = {
    "stream": {"name", "text"},
    "error": {"ename", "evalue", "traceback"},
    "display_data": {"data", "metadata"},
    "execute_result": {"data", "metadata", "execution_count"},
}
_INERT_TYPES = ("text/plain", "image/png", "image/jpeg", "image/gif")
_SCRIPT = re.compile(r"<(?:script|iframe|object|embed)|(?:java|ecma)script|[\s\"'/]on[a-z]{3,30}\s*=", re.IGNORECASE)

# The keys and indexes that lead to a value, such as ("cells", 0, "source", 2).
_Place = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Notebook:
    """The numbers of the lines that each hold one line of a cell's source, and of those that hold outputs."""

    source: frozenset[int]
    outputs: frozenset[int]


def has_notebook_name(path: str) -> bool:
    return path.endswith(".ipynb")


def read_notebook(content: bytes) -> Notebook | None:
    """Returns the lines of a notebook by their kind, or None unless it has format 4 and one value on each line."""
    try:
        text = content.decode()
        document = json.loads(text, object_pairs_hook=_without_duplicates)
        places = list(_places_of_lines(text.split("\n")))
    except (ValueError, LookupError, RecursionError):
        return None
    if not isinstance(document, dict) or document.get("nbformat") != 4:
        return None
    cells = document.get("cells")
    if not isinstance(cells, list) or not all(isinstance(cell, dict) for cell in cells):
        return None

    source: set[_Place] = set()
    outputs: set[_Place] = set()
    for index, cell in enumerate(cells):
        if _is_line_by_line(cell.get("source")):
            source.update(("cells", index, "source", line) for line in range(len(cell["source"])))
        outputs.update(("cells", index, *place) for place in _inert_results(cell))
    return Notebook(
        source=frozenset(number for number, place in places if place in source),
        outputs=frozenset(number for number, place in places if place[:3] in outputs or place[:4] in outputs),
    )


def decode_source(line: str) -> str:
    """Returns the line of a cell that a line of the file holds. One that redaction has broken stays as it is."""
    try:
        return str(json.loads(line.strip().removesuffix(","))).removesuffix("\n")
    except ValueError:
        return line


def _without_duplicates(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated key, since programs disagree on which of its values counts."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


def _places_of_lines(lines: Sequence[str]) -> Iterator[tuple[int, _Place]]:
    """Yields the place of the value that each line of valid JSON holds, opens or closes.

    Raises ValueError for a line with anything else, such as two fields.
    """
    # The places of the open objects and lists, and how many values each has had.
    parents: list[_Place] = []
    counts: list[int] = []
    for number, line in enumerate(lines, 1):
        value = line.strip().removesuffix(",")
        if value in ("}", "]"):
            counts.pop()
            yield number, parents.pop()
        elif line.strip():
            key = _KEY.match(value)
            value = value[key.end() :] if key else value
            place: _Place = ()
            if parents:
                # No place of interest is deeper than four steps, and the fifth tells a value from its parts.
                place = (*parents[-1], json.loads(key[1]) if key else counts[-1])[:5]
                counts[-1] += 1
            if value in ("{", "["):
                parents.append(place)
                counts.append(0)
            else:
                json.loads(value)
            yield number, place


def _is_line_by_line(source: object) -> bool:
    """Whether each string of a cell's source is one line. Otherwise, showing them as lines would misstate the code."""
    if not isinstance(source, list) or not all(isinstance(line, str) for line in source):
        return False
    if any(re.search("[\ud800-\udfff]|\n.", line, re.DOTALL) for line in source):
        return False
    return all(line.endswith("\n") for line in source[:-1])


def _inert_results(cell: dict[str, Any]) -> list[_Place]:
    """Returns the places in a cell of what running it has left, except for outputs that could run themselves."""
    outputs = cell.get("outputs")
    if cell.get("cell_type") != "code" or not isinstance(outputs, list):
        return []
    places: list[_Place] = [("outputs", index) for index, output in enumerate(outputs) if _is_inert(output)]
    if len(places) == len(outputs):
        places = [("outputs",)]
    if isinstance(cell.get("execution_count"), int | None):
        places.append(("execution_count",))
    return places


def _is_inert(output: object) -> bool:
    """Whether an output has only the fields that the format defines, and no script for a browser."""
    if not isinstance(output, dict):
        return False
    fields = _OUTPUT_FIELDS.get(str(output.get("output_type")))
    data = output.get("data", {})
    # Colab gives every kind of output a `metadata`.
    if fields is None or not output.keys() <= {"output_type", "metadata", *fields} or not isinstance(data, dict):
        return False
    for media_type, value in data.items():
        content = "".join(map(str, value)) if isinstance(value, list) else str(value)
        if media_type not in _INERT_TYPES and _SCRIPT.search(f"{media_type} {content}"):
            return False
    return True
