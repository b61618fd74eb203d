"""Defines the event, for all the apps that handle one.

`incoming` is an event as it arrives, and `models` as it is stored. `planning` has the types in which a policy
says where an event should go.
"""
