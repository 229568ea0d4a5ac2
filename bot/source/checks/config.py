"""Finds the changes that would break Diffproof's config."""

from bot.core.config.schema import CONFIG_PATH, ConfigError
from bot.core.diff.text import Text
from bot.core.findings.finding import Span
from bot.source.checks.fault import Fault, span_of
from bot.source.git.snapshot import Snapshot
from bot.source.redaction import redact
from bot.source.rules import Rules, read_config, read_guide

_CONFIG_IMPACT = "Once this is merged, every review in the repository reports the mistake until it is corrected."


async def config_faults(snapshot: Snapshot, rules: Rules) -> list[Fault]:
    config, text = rules.config, Text()
    edited = any(CONFIG_PATH in (change.path, change.old_path) for change in snapshot.changes)
    if edited:
        text = await snapshot.new.text(CONFIG_PATH) or Text()
        try:
            config = await read_config(snapshot.new)
        except ConfigError as error:
            line = min(error.line or 0, len(text.lines))
            span, title = span_of(CONFIG_PATH, text, line, line), "Diffproof's config is not valid"
            trigger = f"Reading {CONFIG_PATH} fails: {error.problem}."
            return [Fault("config", error.problem, span, title, trigger, _CONFIG_IMPACT, error.remedy)]
    faults = []
    for document in dict.fromkeys(config.documents):
        if await read_guide(snapshot.new, document):
            continue
        before = await read_guide(snapshot.old, document)
        places = (document, before.path) if before else ()
        if removal := next((change for change in snapshot.changes if change.old_path in places), None):
            span = Span(path=removal.path, side="new" if removal.new_blob else "old", start=0, end=0, quote="")
            title = "A document that Diffproof's config names is removed"
        elif edited and document not in await _documents_before(snapshot):
            line = next((number for number, line in enumerate(text.lines, 1) if document in line), 0)
            span, title = span_of(CONFIG_PATH, text, line, line), "Diffproof's config names a missing document"
        else:
            continue
        trigger = f"`documents` names `{redact(document)}`, which is not a text file after this change."
        fix = f"Supply the file, or correct `documents` in {CONFIG_PATH}."
        faults.append(Fault("config", document, span, title, trigger, _CONFIG_IMPACT, fix))
    return faults


async def _documents_before(snapshot: Snapshot) -> tuple[str, ...]:
    try:
        return (await read_config(snapshot.old)).documents
    except ConfigError:
        return ()
