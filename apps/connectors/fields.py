"""What a connector's name may be in a URL."""

# A router's own pattern would stop at a dot.
NAME_IN_A_PATH = "[A-Za-z0-9._-]+"
