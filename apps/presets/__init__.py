"""Presets send matching events of every workspace to bridges, which are the team channels of Global.

Start with `policy.py`, which plans an event by the presets. `definitions.py` says what a preset may hold, and
`services.py` saves it.
"""
