"""Runs a command's coroutine, and turns its end into an exit code."""

import asyncio
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from bot.core.errors import DiffproofError, LimitReached, Unavailable

if TYPE_CHECKING:
    from bot.app.settings import Settings

USAGE_ERROR, UNFINISHED, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141
Work = Callable[["Settings"], Coroutine[Any, Any, int | None]]


def run(work: Work) -> NoReturn:
    """No failure exits with 1, which means that a review is blocked."""
    from bot.app.settings import load_settings, unknown_variables

    for warning in unknown_variables():
        print(f"diffproof: {warning}", file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        code = asyncio.run(_until_terminated(work, load_settings())) or 0
        sys.stdout.flush()
    except DiffproofError as error:
        from bot.render.sanitize import visible

        print(visible(f"diffproof: {error.message}\n{error.remedy}".strip()), file=sys.stderr)
        code = UNFINISHED if isinstance(error, Unavailable | LimitReached) else USAGE_ERROR
    except (KeyboardInterrupt, asyncio.CancelledError):
        print("diffproof: interrupted. Finished work is kept; run it again to go on.", file=sys.stderr)
        code = INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = PIPE_CLOSED
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        code = UNFINISHED
    raise typer.Exit(code)


async def _until_terminated(work: Work, settings: "Settings") -> int | None:
    task = asyncio.create_task(work(settings))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    return await task
