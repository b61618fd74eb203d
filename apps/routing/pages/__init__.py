"""The settings pages for routes, sources and automations."""
