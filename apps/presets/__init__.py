"""Presets: installation-wide fan-out from any workspace's events to Global's bridges."""
