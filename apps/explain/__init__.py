"""Says why: what became of an event, or what would become of one."""
