"""What each person must see, and whether they have."""
