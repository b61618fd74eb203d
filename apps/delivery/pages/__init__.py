"""The pages of channels, of a person's devices, and of the ledger."""
