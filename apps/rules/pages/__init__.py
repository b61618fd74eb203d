"""The settings pages for rules, and the public pages that links in messages lead to."""
