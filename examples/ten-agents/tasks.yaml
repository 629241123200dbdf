# The API is shared, so one task holds it and goes first. Those that build on it only read it.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: api-currency}
spec:
  repository: shop
  runner: script
  paths: [api/**]
  resources: ["api:shop"]
  prompt: |
    sed -i 's/^\( *\)"id": .*/&\n\1"currency": {"type": "string"},/' api/openapi.json
    git commit -qam 'Add a currency to the Invoice of the API'
---
# Its new column would fail tests/test_api.py if the API did not have the field yet.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: payments-currency}
spec:
  repository: shop
  runner: script
  dependsOn: [api-currency]
  paths: [payments/migrations/*_currency.sql, payments/test_currency.py]
  readOnly: [api/**]
  resources: ["migration-slot:payments"]
  prompt: |
    echo "ALTER TABLE invoices ADD currency text NOT NULL DEFAULT 'EUR';" | bin/new-migration payments currency
    cat >payments/test_currency.py <<EOF
    def test_an_invoice_names_its_currency(shop):
        assert shop("/invoices", product="twine")["currency"] == "EUR"
    EOF
    echo '- Invoices name their currency.' >>CHANGELOG.md
    git add -A && git commit -qm 'Store the currency of an invoice'
---
# It shares no path with payments-currency. Only the slot keeps the two from taking one number.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: payments-numbers}
spec:
  repository: shop
  runner: script
  paths: [payments/migrations/*_numbers.sql, payments/test_numbers.py]
  resources: ["migration-slot:payments"]
  prompt: |
    echo 'ALTER SEQUENCE invoices_id_seq RESTART 10000;' | bin/new-migration payments numbers
    cat >payments/test_numbers.py <<EOF
    def test_an_invoice_number_has_five_digits(shop):
        assert shop("/invoices", product="twine")["id"] >= 10000
    EOF
    echo '- Invoice numbers have five digits.' >>CHANGELOG.md
    git add -A && git commit -qm 'Give invoice numbers five digits'
---
# These two want the next migration of auth at the same moment.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: auth-tokens}
spec:
  repository: shop
  runner: script
  paths: [auth/sessions.py, auth/migrations/*_long_tokens.sql]
  resources: ["migration-slot:auth"]
  databases: [{name: main, profile: postgres}]
  prompt: |
    sed -i 's/token_hex(4)/token_hex(32)/' auth/sessions.py
    bin/new-migration auth long_tokens <<EOF
    DELETE FROM sessions WHERE length(token) < 64;
    ALTER TABLE sessions ADD CHECK (length(token) >= 64);
    EOF
    ci/test.sh
    echo '- Session tokens can no longer be guessed.' >>CHANGELOG.md
    git add -A && git commit -qm 'Make session tokens too long to guess'
---
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: auth-index}
spec:
  repository: shop
  runner: script
  paths: [auth/migrations/*_email_index.sql]
  resources: ["migration-slot:auth"]
  prompt: |
    echo 'CREATE INDEX ON sessions (email);' | bin/new-migration auth email_index
    git add -A && git commit -qm 'Index sessions by email'
---
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: web-currency}
spec:
  repository: shop
  runner: script
  dependsOn: [api-currency]
  paths: [web/**]
  readOnly: [api/**]
  prompt: |
    grep -q '"currency"' api/openapi.json
    sed -i 's|${invoice.total / 100}|${(invoice.total / 100).toFixed(2)} ${invoice.currency ?? ""}|' web/index.html
    git commit -qam 'Show cents and the currency at checkout'
---
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: docs-currency}
spec:
  repository: shop
  runner: script
  dependsOn: [api-currency]
  paths: [docs/invoices.md]
  readOnly: [api/**]
  prompt: |
    grep -q '"currency"' api/openapi.json
    echo 'Its `currency` is an ISO 4217 code.' >>docs/invoices.md
    git commit -qam 'Document the currency of an invoice'
---
# These two share no path. They take turns because both name the one test tenant.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: tests-checkout}
spec:
  repository: shop
  runner: script
  paths: [tests/test_checkout.py]
  resources: ["test-tenant:sandbox"]
  prompt: |
    cat >tests/test_checkout.py <<EOF
    def test_every_product_can_be_bought(shop):
        for product in shop("/products"):
            assert shop("/invoices", product=product["name"])["total"] > product["price"]
    EOF
    git add -A && git commit -qm 'Test the checkout from end to end'
---
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: tests-sign-in}
spec:
  repository: shop
  runner: script
  paths: [tests/test_sign_in.py]
  resources: ["test-tenant:sandbox"]
  prompt: |
    cat >tests/test_sign_in.py <<EOF
    def test_each_sign_in_gets_its_own_token(shop):
        assert shop("/sessions", email="buyer@example.com") != shop("/sessions", email="buyer@example.com")
    EOF
    git add -A && git commit -qm 'Test signing in from end to end'
---
# It changes the script that checks it, so it waits for a person's approval and is tested alone.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata: {name: ci-warnings}
spec:
  repository: shop
  runner: script
  paths: [ci/**]
  resources: ["ci:config"]
  prompt: |
    sed -i 's/pytest -q/& -W error/' ci/test.sh
    git commit -qam 'Fail the tests on a warning'
