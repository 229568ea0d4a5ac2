"""Derives a run's report and verdict, and a commit's verdict, from the ledger."""
