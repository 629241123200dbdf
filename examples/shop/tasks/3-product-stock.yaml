# Lands.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata:
  name: product-stock
spec:
  repository: shop
  runner: script
  paths: [catalog/**]
  resources: ["migration-slot:catalog"]
  ports: [{name: web, port: 8080}]
  databases: [{name: main, profile: postgres}]
  prompt: |
    echo 'ALTER TABLE products ADD stock integer NOT NULL DEFAULT 10;' | bin/new-migration catalog stock
    sed -i 's/ORDER BY name/WHERE stock > 0 &/' catalog/products.py
    cat >>catalog/test_products.py <<EOF


    def test_what_is_sold_out_is_not_listed(db):
        db.execute("UPDATE products SET stock = 0")
        assert products.for_sale(db) == []
    EOF
    echo '- Products that are sold out are hidden.' >>CHANGELOG.md
    ci/test.sh
    python -m server &
    think 90
    git add -A && git commit -qm 'Hide products that are sold out'
    git push
