# The platform team's part: where the repository is, what must pass, and who may work on it.
apiVersion: hedgerow.dev/v1alpha1
kind: Repository
metadata:
  name: shop
spec:
  upstream: # `make demo` starts this git server, pushes monorepo/ to it and writes the Secret.
    url: https://upstream.demo.svc/git/shop.git
    secretName: upstream-https

  policy:
    appendOnly: [CHANGELOG.md] # Every task may add lines to it, and none has to claim it.
    ci: [ci, conftest.py, pytest.ini] # The check depends on these, so a change to them needs approval.
    resources:
      - {name: "api:shop", files: [api/openapi.json]}

  checks:
    - name: test
      image: localhost/hedgerow-tools:dev
      command: [ci/test.sh]
      databases: [{name: main, profile: postgres}]
      timeout: 5m

  databases:
    postgres:
      image: localhost/hedgerow-postgres:dev

  runners:
    # Stands in for a coding agent: it runs the task's prompt as a shell script.
    # `think SECONDS` is the time that a model would take. `touch /tmp/go` in the pod cuts it short.
    script:
      image: localhost/hedgerow-tools:dev
      gracePeriod: 60s
      command:
        - sh
        - -ec
        - |
          think() {
            echo "thinking"
            timeout "$1" sh -c 'until [ -e /tmp/go ]; do sleep 0.2; done' & wait $! || true
          }
          . "$HEDGEROW_PROMPT_FILE"
