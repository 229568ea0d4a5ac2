"""The database: runs, the ledger, and what is kept beside them."""
