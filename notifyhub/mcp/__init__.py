"""The MCP server at `/mcp`. Only `server.py` imports the SDK, which is slow to load."""
