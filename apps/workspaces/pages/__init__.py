"""The screens under Settings for people, source keys, workspaces and profiles."""
