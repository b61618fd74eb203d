"""Connects a workspace to MCP servers.

An installed server is a *connector*. Routes call its *tools*, as far as *grants* allow. Its *outbox* is an
MCP resource that lists events, which `apps.intake.polling` reads. Start with `models`, then `services`.
"""
