"""The REST API of channels, devices and the ledger."""
