"""The stages of a review, one a file. `bot.review.pipeline` runs them in order."""
