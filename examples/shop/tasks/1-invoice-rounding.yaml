# Lands. Like the next two, it migrates a database and serves the shop on port 8080.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata:
  name: invoice-rounding
spec:
  repository: shop
  runner: script
  paths: [payments/**]
  resources: ["migration-slot:payments"]
  ports: [{name: web, port: 8080}]
  databases: [{name: main, profile: postgres}]
  prompt: |
    sed -i s/ROUND_DOWN/ROUND_HALF_EVEN/ payments/invoices.py
    echo 'ALTER TABLE invoices ADD CHECK (total >= 0);' | bin/new-migration payments no_negative_totals
    cat >>payments/test_invoices.py <<EOF


    def test_half_a_cent_goes_to_the_even_one():
        assert [invoices.with_tax(50), invoices.with_tax(150)] == [54, 160]
    EOF
    echo '- Invoice totals are rounded half-even.' >>CHANGELOG.md
    ci/test.sh
    python -m server &
    think 90
    git add -A && git commit -qm 'Round invoice totals half-even'
    git push
