"""The formats in which senders post events."""
