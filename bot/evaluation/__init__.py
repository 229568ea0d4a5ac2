"""`diffproof eval`: reviews labelled changes, and measures what is found."""
