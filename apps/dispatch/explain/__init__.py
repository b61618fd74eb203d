"""Explain: an event goes through the pipeline's own steps, and nothing is written, locked or sent."""
