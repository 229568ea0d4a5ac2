"""Reads commits, trees and diffs with the `git` program."""
