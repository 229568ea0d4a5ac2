"""Checks the lines to which a review comment is attached, as GitHub does."""

LINE_UNRESOLVED = "Line could not be resolved"
PATH_UNRESOLVED = "Path could not be resolved"
START_UNRESOLVED = "Start position could not be resolved"
START_NOT_BEFORE = "Pull request review thread start line must precede the end line."
OTHER_HUNK = "Pull request review thread start line must be part of the same hunk as the line."
TOO_LARGE = "path diff too large"

# The endpoint for a single comment words the same faults by field.
BY_FIELD = {
    LINE_UNRESOLVED: ("line", "could not be resolved"),
    PATH_UNRESOLVED: ("path", "could not be resolved"),
    START_UNRESOLVED: ("start_line", "could not be resolved"),
    START_NOT_BEFORE: ("start_line", "must precede the end line."),
    OTHER_HUNK: ("start_line", "must be part of the same hunk as the line."),
    TOO_LARGE: ("path", "diff too large"),
}


class AnchorError(Exception):
    pass


def resolve_anchor(change, comment, refused):
    """Returns the anchor's fields as GitHub gives them, or raises AnchorError."""
    path = comment["path"]
    file = change.get(path) or next((file for file in change.values() if file.old_path == path), None)
    if file is None:
        raise AnchorError(PATH_UNRESOLVED)
    anchor = {"path": path, "start_line": None, "start_side": None}
    if comment.get("subject_type") == "file":
        return anchor | {"subject_type": "file", "line": 1, "side": "RIGHT", "position": 1, "diff_hunk": ""}
    if file.too_large:
        raise AnchorError(TOO_LARGE)

    side, line = comment.get("side", "RIGHT"), comment.get("line")
    if line is None:
        lines = [side_and_line for side_and_line, row in file.rows.items() if row.position == comment.get("position")]
        side, line = max(lines, default=(side, None))
    end = file.rows.get((side, line))
    if end is None or (path, line, side) in refused:
        raise AnchorError(LINE_UNRESOLVED)

    if (start_line := comment.get("start_line")) is not None:
        start_side = comment.get("start_side", side)
        start = file.rows.get((start_side, start_line))
        if start is None or start.position > end.position:
            raise AnchorError(START_UNRESOLVED)
        if start == end:
            raise AnchorError(START_NOT_BEFORE)
        if start.hunk != end.hunk:
            raise AnchorError(OTHER_HUNK)
        anchor |= {"start_line": start_line, "start_side": start_side}
    hunk = file.hunk_up_to(end.position)
    return anchor | {"subject_type": "line", "line": line, "side": side, "position": end.position, "diff_hunk": hunk}
