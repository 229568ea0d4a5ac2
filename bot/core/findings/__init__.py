"""Findings: what one is, when two are the same, how one is located in the source, and its states."""
