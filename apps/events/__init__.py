"""The event, its levels, and the types in which policies speak about it."""
