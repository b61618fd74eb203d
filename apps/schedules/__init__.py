"""Says who is on call, at any time.

Start with `shifts.py`, which works that out from rotations and overrides. `policy.py` loads a workspace's
schedules in that form. `services.py` and `overrides.py` change them, and `history.py` keeps a change from
reaching into the past. `watches.py` follows each schedule as time passes, and `telling.py` words the notices.
`feed.py` writes a person's shifts as iCalendar, and `pages` shows schedules to people.
"""
