"""What the pages of every app are built from.

An ordinary page is a view wrapped in one of `guards`, which finds its workspace with `memberships`. A screen
under Settings is a subclass of `settings_page.SettingsPage`, or of `log_page.LogPage` for a list that grows
with time. See docs/contributing/pages.md.
"""
