"""Channels, the ledger, and the courier that sends what is due."""
