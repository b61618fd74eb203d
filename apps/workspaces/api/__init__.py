"""The API for accounts, members, keys and workspaces.

Every app's API views build on `base`, and the lists that grow with time on `logs`.
"""
