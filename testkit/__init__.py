"""Fakes and harnesses that the tests, the demo and the benchmarks share. Nothing here imports pytest or `tests`.

`github` and `model` are the fake services, `scripts` has a scripted reviewer, and `harness` runs the real command.
"""
