"""The server and the worker: they wire the other packages together."""
