# The demo freezes its first attempt for longer than the lease. The second adopts the work, and lands.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata:
  name: returns-policy
spec:
  repository: shop
  runner: script
  paths: [docs/**]
  lease: 15s
  prompt: |
    if [ -n "$HEDGEROW_PREVIOUS" ]; then
      git merge --squash "$HEDGEROW_PREVIOUS"
      git commit -qm 'Describe the returns policy'
    else
      printf '# Returns\n\nUnused tools can be returned for 30 days.\n' >docs/returns.md
      git add -A && git commit -qm 'Describe the returns policy'
      trap 'git push; exit' TERM # Told to stop, it pushes what it has.
      think 90
    fi
    git push
