"""Many coding agents, one git repository."""
