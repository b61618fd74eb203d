"""The bell, Home, the inbox and the item page."""
