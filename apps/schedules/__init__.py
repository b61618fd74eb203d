"""Says who is on call, at any time.

Start with `shifts.py`, which works that out from rotations and overrides. `policy.py` loads a workspace's
schedules in that form.
"""
