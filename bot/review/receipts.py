"""Works out which scopes and candidates a model received, from the ids in its replies.

A server whose context window is too small may drop one stretch of the prompt without saying so. Each item therefore
goes out under an id that cannot be guessed and that appears only in the item's opening tag. A model that gives the id
has received that tag. If it also gives the next item's id, the dropped stretch did not begin in the item and run past
its end. The items come last in the prompt, which is the part that such servers keep.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from bot.core.markup import wrap
from bot.core.model import Json
from bot.core.value import digest, sent_size
from bot.review.records import list_field, string_list_field

_START_TAG = re.compile(r'<(?P<element>scope|candidate) id="(?P<item>[^"]+)"')
_ID_DIGITS = 6
# The lists in a record whose entries are about one item each, and the field that names the item.
_ITEM_FIELDS = {"summaries": "scope", "verdicts": "id"}


@dataclass(frozen=True, slots=True)
class SentItem:
    """A scope or candidate in a request. `name` is our own id for it, and `sent_id` the one that the model sees."""

    name: str
    sent_id: str
    block: str


def separate_items(blocks: Sequence[str]) -> tuple[list[str], list[SentItem]]:
    """Divides a prompt's blocks into the supporting ones and the items, which get the ids that they are sent with.

    Such an id is a hash of its block, so the same input gives the same request.
    """
    supporting: list[str] = []
    items: list[SentItem] = []
    for block in blocks:
        start_tag = _START_TAG.match(block)
        if start_tag is None:
            supporting.append(block)
            continue
        initial = start_tag["element"][0]
        sent_id = _unused_id(initial, block, {item.sent_id for item in items})
        renamed = block[: start_tag.start("item")] + sent_id + block[start_tag.end("item") :]
        items.append(SentItem(start_tag["item"], sent_id, renamed))
    return supporting, items


def copy_of(item: SentItem) -> str:
    """Returns the item's content without its id, to be sent just before it.

    A dropped stretch that spares the tag between the two leaves one of them whole, so the id alone proves receipt.
    """
    content = item.block.partition("\n")[2].rpartition("\n")[0]
    return wrap("excerpt", content, why="a copy of what follows, in case that is cut short")


def answered_in(record: Json, items: Sequence[SentItem]) -> set[str]:
    """Returns the names of the items that a record completes or judges."""
    given = [
        *string_list_field(record, "completed"),
        *(_string_field(verdict, "id") for verdict in list_field(record, "verdicts")),
    ]
    return {item.name for item in items if item.sent_id in given}


def received_items(items: Sequence[SentItem], answered: Collection[str]) -> set[str]:
    """Returns the names of the items that are shown to have arrived whole.

    None is if the first is missing, because the dropped stretch may then have taken the instructions too.
    """
    names = [item.name for item in items]
    if not names or names[0] not in answered:
        return set()
    maybe_cut_short = {name for name, following in pairwise(names) if following not in answered}
    return {name for name in names if name in answered} - maybe_cut_short


def gap_bytes(items: Sequence[SentItem], answered: Collection[str], request_bytes: int) -> int | None:
    """Returns the longest that a dropped stretch can be, if one would explain which items are missing."""
    missing = [index for index, item in enumerate(items) if item.name not in answered]
    if not missing or len(missing) == len(items):
        return None
    are_consecutive = missing[-1] - missing[0] + 1 == len(missing)
    if not are_consecutive:
        return None
    sizes = [sent_size(item.block) for item in items]
    if missing[0] == 0:
        return request_bytes - sum(sizes[missing[-1] + 1 :])
    return sum(sizes[missing[0] - 1 : missing[-1] + 1])


def with_own_ids(record: Json, items: Sequence[SentItem], accepted: Collection[str]) -> Json:
    """Returns the record with our own ids. It completes, summarises and judges only the `accepted` items."""
    names = {item.sent_id: item.name for item in items}
    accepted_names = {sent_id: name for sent_id, name in names.items() if name in accepted}
    translated = dict(record)
    if "completed" in record:
        completed = string_list_field(record, "completed")
        translated["completed"] = [name for sent_id, name in accepted_names.items() if sent_id in completed]
    for key, field in _ITEM_FIELDS.items():
        if key in record:
            entries = (entry for entry in list_field(record, key) if _string_field(entry, field) in accepted_names)
            translated[key] = [_replace_ids(entry, (field, "duplicate_of"), names) for entry in entries]
    return translated


def _unused_id(prefix: str, block: str, used: Collection[str]) -> str:
    hashed = digest(block)
    while prefix + hashed[:_ID_DIGITS] in used:
        hashed = digest(hashed)
    return prefix + hashed[:_ID_DIGITS]


def _string_field(entry: Any, field: str) -> str:
    value = entry.get(field) if isinstance(entry, dict) else None
    return value if isinstance(value, str) else ""


def _replace_ids(entry: Json, fields: Sequence[str], names: Mapping[str, str]) -> Json:
    return entry | {field: names[entry[field]] for field in fields if _string_field(entry, field) in names}
