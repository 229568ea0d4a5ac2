"""The ledger: the facts that a run records, and what is derived from them."""
