"""The status page, for operators."""
