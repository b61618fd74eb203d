"""Turns an accepted event into inbox items and ledger lines, at once or when they fall due.

Start with `pipeline/__init__.py`, which lists the steps that every event takes. `due/` has what happens to
a stored event afterwards. Both work from the workspace's settings (`setup.py`) and from what is remembered
of earlier events (`marks.py`).
"""
