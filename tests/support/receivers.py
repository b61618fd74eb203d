"""Real receivers on loopback."""
