"""Runs all work that is due in the background.

Start with `jobs.py`, which lists that work and says how to add to it. `destinations/` tells the courier how
to send the lines of each kind of lane.
"""
