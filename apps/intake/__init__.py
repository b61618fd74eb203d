"""Takes events in from senders, in whatever format they come."""
