"""What every app stands on: errors, API conventions, bulk writes and wake-ups."""
