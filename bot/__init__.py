"""Diffproof reviews pull requests with a language model."""

__version__ = "0.1.0"
