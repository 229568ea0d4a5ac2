"""A change and its parts: files, lines, scopes and segments."""
