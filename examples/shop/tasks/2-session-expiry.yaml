# Lands.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata:
  name: session-expiry
spec:
  repository: shop
  runner: script
  paths: [auth/**]
  resources: ["migration-slot:auth"]
  ports: [{name: web, port: 8080}]
  databases: [{name: main, profile: postgres}]
  prompt: |
    echo "ALTER TABLE sessions ADD expires timestamptz DEFAULT now() + '1 day';" | bin/new-migration auth expiry
    sed -i 's/WHERE token = %s/& AND expires > now()/' auth/sessions.py
    cat >>auth/test_sessions.py <<EOF


    def test_an_expired_token_names_nobody(db):
        token = sessions.sign_in(db, "buyer@example.com")
        db.execute("UPDATE sessions SET expires = now()")
        assert sessions.user_of(db, token) is None
    EOF
    echo '- Sessions expire after a day.' >>CHANGELOG.md
    ci/test.sh
    python -m server &
    think 90
    git add -A && git commit -qm 'Expire sessions after a day'
    git push
