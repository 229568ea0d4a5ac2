"""The stages of a review. `pipeline.py` reads as the whole of it."""
