"""MCP servers that a workspace has installed: their tools, who may use them, and their outboxes."""
