"""A run, and the state machine of its life."""
