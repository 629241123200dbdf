# Written from Hermes Agent's documentation, and not run.
spec:
  runners:
    hermes:
      image: registry.example.com/hermes:latest # Yours, with hermes, git and sh.
      command:
        - sh
        - -ec
        - |
          mkdir -p ~/.hermes
          echo "mcp_servers: {hedgerow: {url: '$HEDGEROW_SIDECAR/mcp'}}" > ~/.hermes/config.yaml
          exec hermes chat --oneshot --yolo --query-file - --provider anthropic --model claude-sonnet-4-6
      env:
        - name: ANTHROPIC_API_KEY
          valueFrom: {secretKeyRef: {name: anthropic, key: api-key}}
