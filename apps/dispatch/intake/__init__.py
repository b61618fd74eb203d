"""Turns what senders post into `Incoming` or `Rejected` events. Each format has one file."""
