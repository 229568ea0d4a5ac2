"""Prepares environments, and runs scripts in them under bubblewrap. `interface.py` is what a review uses."""
