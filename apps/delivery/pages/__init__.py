"""The pages of channels and gateways, of a person's devices and phones, and of the ledger."""
