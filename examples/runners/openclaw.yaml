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
      network:
        # HTTPS to public addresses, for the model's API. A proxy can narrow that to its name.
        egress:
          - ports: [{port: 443}]
            to:
              - ipBlock:
                  cidr: 0.0.0.0/0
                  except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
