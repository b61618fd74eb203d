"""A self-hosted notification hub."""
