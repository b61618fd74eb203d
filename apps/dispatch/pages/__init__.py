"""The screens that show what came in."""
