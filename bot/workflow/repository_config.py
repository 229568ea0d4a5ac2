"""A repository's config on the server: the default branch's, or else the last valid one that was read."""

from bot.core.config.schema import CONFIG_PATH, Config, ConfigError
from bot.core.errors import UsageError
from bot.core.ledger.facts import Noted
from bot.review.review_context import redacted_config
from bot.source.rules import read_config
from bot.store.runs import Runs
from bot.workflow.repository_source import RepositorySource


async def last_valid_config(runs: Runs, repository_id: str) -> Config | None:
    """Returns the config that a run last read. Events use it, so that they need no fetch."""
    stored = await runs.last_valid_config(repository_id)
    return Config.model_validate_json(stored) if stored else None


async def load_config(runs: Runs, source: RepositorySource, commit: str) -> tuple[Config, list[Noted]]:
    """Reads the config at a commit of the default branch, and stores it as the last valid one.

    If it is invalid, returns the last valid one with a warning. Raises UsageError if there is none.
    """
    repository_id = str(source.github.id)
    async with source.tree(commit) as tree:
        try:
            config = redacted_config(await read_config(tree))
        except ConfigError as mistake:
            text = f"The config on the default branch is invalid. {mistake.message}"
            if last_valid := await last_valid_config(runs, repository_id):
                warning = Noted(topic="warning", text=f"{text} The last valid one serves.", remedy=mistake.remedy)
                return last_valid, [warning]
            remedy = f"{mistake.remedy} A writer can let the correction through with `/review accept REASON`."
            raise UsageError(text, remedy) from None
        stored = config.model_dump_json(exclude_defaults=True) if CONFIG_PATH in tree.entries else None
    await runs.save_valid_config(repository_id, stored)
    return config, []
