"""A real installation under load, while its processes, services and receivers are made to fail."""
