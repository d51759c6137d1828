"""`homarus serve`: the HTTP API, the schedule and the channels, in one process."""
