"""The stream that tells open pages to look again. It carries a nudge and never any content."""
