"""Silences: for a while, matching events reach the inbox already read and go nowhere else."""
