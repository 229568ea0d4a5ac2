"""Talks to GitHub as an App: receives webhooks, and writes checks and comments.

Start with `events` for what comes in, and with `app.GitHubApp` and `repository.Repository` for what goes out. `api.Api`
sends every request.
"""
