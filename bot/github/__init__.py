"""GitHub as an App sees it: webhooks in, checks and comments out."""
