"""Workspaces and their people: members, keys, profiles, the audit log and notices."""
