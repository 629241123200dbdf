# Waits for invoice-rounding, whose claim overlaps. It then starts from that work, and so takes the next migration number.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata:
  name: refunds
spec:
  repository: shop
  runner: script
  paths: [payments/*refunds.py, payments/migrations/**]
  resources: ["migration-slot:payments"]
  ports: [{name: web, port: 8080}]
  databases: [{name: main, profile: postgres}]
  prompt: |
    echo 'CREATE TABLE refunds (invoice integer PRIMARY KEY REFERENCES invoices);' | bin/new-migration payments refunds
    cat >payments/refunds.py <<EOF
    def refund(db, invoice):
        """False if it was refunded before."""
        return db.execute("INSERT INTO refunds VALUES (%s) ON CONFLICT DO NOTHING", [invoice]).rowcount == 1
    EOF
    cat >payments/test_refunds.py <<EOF
    from payments import invoices, refunds


    def test_an_invoice_is_refunded_once(db):
        invoice = invoices.create(db, 900)["id"]
        assert [refunds.refund(db, invoice), refunds.refund(db, invoice)] == [True, False]
    EOF
    echo '- Invoices can be refunded.' >>CHANGELOG.md
    ci/test.sh
    git add -A && git commit -qm 'Refund an invoice at most once'
    git push
