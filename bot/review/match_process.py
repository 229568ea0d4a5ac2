"""The program in which a search's pattern runs. `search.py` starts it, and it imports nothing of Diffproof's.

A pattern comes from the model, and may take for ever. No thread can be interrupted, but a process can be ended.

Each message is a line of JSON. The first gives the pattern, and is answered with its error or "". Each later one gives
a file's lines, and is answered with the number and the column of each line's first match.
"""

import json
import re
import resource
import signal
import sys
from contextlib import suppress
from itertools import islice

_MOST_MEMORY_BYTES = 1024**3
_NOT_INSIDE_A_WORD = r"(?!(?<=\w)\w)"


def main() -> None:
    given = json.loads(sys.stdin.buffer.readline())
    # The system ends the process once it has used this much processor time, even if its parent has died.
    signal.setitimer(signal.ITIMER_PROF, given["seconds"])
    with suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
    try:
        pattern = re.compile(given["pattern"], re.IGNORECASE if given["ignore_case"] else 0)
        if given["word"]:
            pattern = re.compile(f"{_NOT_INSIDE_A_WORD}(?:{pattern.pattern}){_NOT_INSIDE_A_WORD}", pattern.flags)
    except (re.error, OverflowError, ValueError) as error:
        _answer(str(error))
        return
    _answer("")
    for message in sys.stdin.buffer:
        matches = enumerate(map(pattern.search, json.loads(message)), 1)
        _answer(list(islice(((number, match.start()) for number, match in matches if match), given["most_hits"])))


def _answer(value: object) -> None:
    sys.stdout.write(f"{json.dumps(value)}\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
