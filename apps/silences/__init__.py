"""Mutes matching events for a while, so that they reach the inbox already read and go nowhere else."""
