"""How the installation itself is doing: counters, heartbeats, `/metrics` and the status page."""
