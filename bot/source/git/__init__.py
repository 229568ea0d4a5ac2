"""Reads commits, trees and diffs with the `git` program.

There are two ways in, and both give a `Snapshot`: `mirror.py` for a repository on a server, and `local.py` for one on
this machine. `process.py` is the only module that starts git.
"""
