"""The screens under Settings that show the ledger."""
