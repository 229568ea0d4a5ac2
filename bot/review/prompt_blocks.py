"""The blocks that several stages show: the maintainers' rules, the description, an outline, saved findings."""

from collections.abc import Iterable, Sequence

from bot.core.markup import blocks_that_fit, escape_tags, tag, truncate
from bot.core.value import sent_size
from bot.review.inputs import Document
from bot.review.review_context import ReviewContext

_TOLD_AS = {
    "open": "confirmed",
    "unlocatable": "its quote was not found; send it again with same_as",
    "unverified": "not yet verified",
}


def guide_room(review: ReviewContext) -> int:
    return review.limits.max_request_bytes // 8


def rules_for(review: ReviewContext, paths: Iterable[str]) -> list[Document]:
    """Most binding first."""
    config = review.rules.config
    instructions: dict[str, list[str]] = {}
    guides: dict[str, str] = {}
    for path in paths:
        for text in config.instructions_for(path):
            instructions.setdefault(text, []).append(path)
        guides |= {guide.path: guide.text for guide in review.rules.guides_for(path)}
    return [
        *([Document("instructions", config.instructions)] if config.instructions else []),
        *(Document(f"instructions for {', '.join(where[:20])}", text) for text, where in instructions.items()),
        *(Document(path, text) for path, text in guides.items()),
    ]


def with_rules(review: ReviewContext, prompt: str, paths: Iterable[str]) -> str:
    return "\n\n".join([prompt, *shared_out("guide", rules_for(review, paths), guide_room(review))])


def shared_out(element: str, documents: Sequence[Document], room: int) -> list[str]:
    """Short documents whole, and the long ones cut to equal shares of the rest."""
    blocks = [""] * len(documents)
    for position, index in enumerate(sorted(range(len(documents)), key=lambda at: len(documents[at].text))):
        name, text = documents[index].name[:300], escape_tags(documents[index].text)
        share = room // (len(documents) - position) - sent_size(tag(element, "", name=name)) - 4
        if body := truncate(text, max(share, 0)):
            blocks[index] = tag(element, body, name=name)
            room -= sent_size(blocks[index]) + 4
    return [block for block in blocks if block]


def described(review: ReviewContext, sources: Sequence[Document], room: int) -> list[str]:
    title = [Document("title", review.brief.title)] if review.brief.title.strip() else []
    return shared_out("description", [*title, *sources], room)


async def outline(review: ReviewContext, paths: Sequence[str], room: int) -> str:
    """The changed files, with the definitions that change in each as far as the room goes."""
    share = room // max(len(paths), 1)
    lines = []
    for path in paths:
        change = review.changes[path]
        line = f"{path} ({change.status}, +{change.added} -{change.deleted})"
        names: dict[str, None] = {}
        for scope in review.scopes_by_path[path] if share > len(line) + 20 else ():
            names |= dict.fromkeys(await review.symbols.names_in(scope))
        shown = blocks_that_fit(list(names), min(share - len(line), 240))
        lines.append(f"{line}: {', '.join(shown)}" if shown else line)
    kept = blocks_that_fit([line.replace("\n", " ") for line in lines], room - 120)
    more = [f"[and {len(lines) - len(kept)} more files]"] if len(kept) < len(lines) else []
    return tag("description", "\n".join([*kept, *more]), name="changed files") if kept else ""


def saved_findings(review: ReviewContext, paths: Iterable[str]) -> list[str]:
    """Those in these files, and then the open ones elsewhere, which a change here may fix."""
    here, tracker = set(paths), review.state.tracker
    blocks = []
    for case in sorted(tracker.cases.values(), key=lambda case: (case.finding.path not in here, case.finding.id)):
        finding, status = case.finding, tracker.status(case.finding.id)
        if status == "fixed" or not (finding.path in here or (status == "open" and finding.origin == "model")):
            continue
        state = _TOLD_AS.get(status, status)
        if finding.original_quote and status == "open":
            state = "its code has changed; if the fault remains, report it again with same_as"
        place = f"{finding.path}:{finding.start}-{finding.end}"
        blocks.append(tag("saved", f"{finding.title}\n{finding.trigger[:300]}", id=finding.id, at=place, state=state))
    return blocks
