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
      network:
        # HTTPS to public addresses, for the model's API. A proxy can narrow that to its name.
        egress:
          - ports: [{port: 443}]
            to:
              - ipBlock:
                  cidr: 0.0.0.0/0
                  except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
