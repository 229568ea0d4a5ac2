"""Findings: what one is, when two are the same, where one stands in the source, and its states."""
