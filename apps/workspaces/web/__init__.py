"""What the pages of every app stand on: who is looking, in which workspace, and the settings screens."""
