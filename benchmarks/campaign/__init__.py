"""The fault campaign: many reviews through real processes while things break, judged from the outside."""
