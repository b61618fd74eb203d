"""Turns an accepted event into inbox items and ledger lines, at once or when they fall due."""
