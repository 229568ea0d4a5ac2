"""`diffproof eval`: reviews labelled changes, and measures what is found.

`command.py` takes each case through `clones`, `case_review`, `judge`, `scoring` and `printing`, in that order.
"""
