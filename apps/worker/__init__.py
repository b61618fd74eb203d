"""Runs all work that is due in the background. `jobs.py` lists it."""
