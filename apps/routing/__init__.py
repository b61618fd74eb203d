"""Routes send matching events to channels, tools and automations, with the rights of the routes' author.

Start with `policy.py`, which plans an event by the routes, and `rights.py`, which says when a line may go.
`definitions.py` says what a route or an automation may hold. The services are in `routes.py`, `sources.py`
and `automations.py`.
"""
