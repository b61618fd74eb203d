"""The pages about one's own account: getting in, passwords and personal keys."""
