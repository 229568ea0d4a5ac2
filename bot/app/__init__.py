"""What the server and the command line share: settings, logging, models, and the way into the review engine."""
