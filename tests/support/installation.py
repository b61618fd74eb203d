"""A real installation, run as processes."""
