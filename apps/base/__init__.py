"""What every app builds on: errors, API and form conventions, fast database access and wake-ups."""
