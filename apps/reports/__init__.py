"""Tells a workspace's admins how a period went: its alerts, how soon they were handled, and who was paged.

`period` reads which days are meant, and `selectors` makes the report. `api` and `pages` show it.
"""
