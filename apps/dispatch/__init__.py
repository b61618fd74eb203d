"""The pipeline from an incoming event to its items and lines, and the jobs that keep work moving."""
