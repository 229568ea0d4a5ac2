"""The command line: arguments and printing. Start at `main.py`."""
