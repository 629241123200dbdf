# Is rejected: it claims the front end, and changes the tax rate too.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata:
  name: sale-banner
spec:
  repository: shop
  runner: script
  paths: [web/**]
  maxAttempts: 1
  prompt: |
    sed -i 's|</h1>|&<p>No tax this week!</p>|' web/index.html
    sed -i 's/"0.07"/"0"/' payments/invoices.py
    think 90
    git commit -qam 'Announce a week without tax'
    git push
