"""How due work gets done. `table.py` lists the work; the rest is the same for every kind."""
