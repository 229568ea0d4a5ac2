"""A repository's config, and the limits of a run."""
