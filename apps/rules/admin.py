from apps.rules.pages import rules  # noqa: F401
