"""Tells a real picture, archive, font or PDF from text that only has the name of one."""

import re
from itertools import islice

# https://github.com/git-lfs/git-lfs/blob/main/docs/spec.md
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n"
    rb"(?:ext-\d-\w+ sha256:[0-9a-f]{64}\r?\n)*"
    rb"oid sha256:[0-9a-f]{64}\r?\n"
    rb"size \d+\s*"
)
# The header, any comments, and a first object that contains a stream or comes to its end.
_PDF_START = re.compile(rb"\s*+%PDF-(?:[^\r\n]*+\s*+%)*+[^\r\n]*+\s*+\d+\s+\d+\s+obj\b.*?(?:stream|endobj)", re.DOTALL)
# Control bytes, without the white space and the terminal codes that text can contain.
_BINARY_RUN = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]+")
# The lengths, flags and padding of a binary format make this many runs, even in an archive of uncompressed text.
_RUNS_IN_BINARY_FORMAT = 8
_PRINTABLE_RUN = re.compile(rb"[\t\r\n -~]{8,}")
_WORDS_OR_CODE = re.compile(rb"\S\s+\S|\S[\n;(]")


def is_lfs_pointer(data: bytes) -> bool:
    """Whether the file is a Git LFS pointer and nothing else."""
    return _LFS_POINTER.fullmatch(data) is not None


def is_media(data: bytes) -> bool:
    """Whether a file with the name of a picture or archive can be taken for one.

    A magic number or a NUL proves nothing, since either can be put in front of a script that still runs. A binary
    format has control bytes in many places, or else is so small or uniform that there is nothing in it to read.
    """
    if not data or is_lfs_pointer(data) or _PDF_START.match(data):
        return True
    binary_runs = len(list(islice(_BINARY_RUN.finditer(data), _RUNS_IN_BINARY_FORMAT)))
    if binary_runs == _RUNS_IN_BINARY_FORMAT:
        return True
    return binary_runs > 0 and not any(_WORDS_OR_CODE.search(run[0]) for run in _PRINTABLE_RUN.finditer(data))
