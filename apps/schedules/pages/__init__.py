"""The pages about schedules.

- `weeks` lays a schedule out as a calendar, for both of the next two.
- `oncall` is every member's page, and `cover` the form that a shift on it leads to.
- `schedules` is the settings page, with its `form` and that form's `rotations`.
"""
