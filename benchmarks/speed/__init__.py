"""Speed and cost of the real server, against the fake GitHub and a model that answers at once."""
