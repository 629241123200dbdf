"""What runs in a workspace: the sidecar, hooks and the MCP server."""
