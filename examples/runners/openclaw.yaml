# Written from OpenClaw's documentation, and not run.
spec:
  runners:
    openclaw:
      image: registry.example.com/openclaw:latest # Yours, with openclaw, git and sh.
      command:
        - openclaw
        - agent
        - exec
        - --message-file=-
        - --config-override
        - '{"mcp": {"servers": {"hedgerow": {"url": "http://127.0.0.1:7411/mcp", "transport": "streamable-http"}}}}'
        - --model=anthropic/claude-sonnet-4-6
      env:
        - name: ANTHROPIC_API_KEY
          valueFrom: {secretKeyRef: {name: anthropic, key: api-key}}
