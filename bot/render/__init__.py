"""Turns a report into something that a person reads."""
