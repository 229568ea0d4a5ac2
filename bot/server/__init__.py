"""The server process: the webhook, the job queue, maintenance and the pages."""
