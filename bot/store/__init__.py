"""The database: runs, the ledger, and the tables that support them.

This file imports nothing, so that a caller can look for the ledger's file without loading SQLAlchemy.
"""

# The name of the SQLite database in the data folder.
LEDGER_FILE = "ledger.sqlite"
