"""A package, so that the browser can be closed when the last of these tests ends."""
