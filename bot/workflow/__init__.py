"""A pull request's life: from an event to a run, and from a run to its comments and its check.

Two kinds of job do all the work:

1. `events.handle_event` reads the pull request and carries out a command (`commands`), or schedules a run if anything
   has changed (`scheduler`).
2. `runner.advance` claims the next run. `reviewing` reviews the head if `admission` allows it, and `publisher` posts
   the result. `failures` decides what follows an error.

A run's states are in `bot.core.runs.lifecycle`.
"""
