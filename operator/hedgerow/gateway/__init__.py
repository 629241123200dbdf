"""What workspaces talk to: git over HTTP, heartbeats and submission."""
