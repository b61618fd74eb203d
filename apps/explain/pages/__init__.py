"""Explain under Settings, and a member's "Why did I (not) get this?"."""
