"""A pull request's life: from an event to a run, and from a run to its comments and its check."""
