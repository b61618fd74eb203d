"""The REST API of channels, devices, gateways, contacts and the ledger."""
