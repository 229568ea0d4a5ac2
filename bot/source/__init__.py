"""Reads a change from git, and makes it safe to show.

- `git/` reads commits, trees and diffs. `Snapshot` is what the rest of the program sees.
- `decoding.py` and `redaction.py` turn a file's bytes into lines without secrets. `secrets/` finds the secrets.
- `rules.py` reads the repository's config and guides, and decides which files are excluded, with the help of
  `attributes.py`, `file_classes.py`, `media.py` and `exclusions.py`.
- `checks/` has the checks that need no model. `lockfiles/` parses lock files for one of them.
"""
