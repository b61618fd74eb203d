"""What Home offers the admins of a workspace that is not set up yet."""
