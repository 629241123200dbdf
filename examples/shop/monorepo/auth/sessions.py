import secrets


def sign_in(db, email):
    token = secrets.token_hex(4)
    db.execute("INSERT INTO sessions (token, email) VALUES (%s, %s)", [token, email])
    return token


def user_of(db, token):
    session = db.execute("SELECT email FROM sessions WHERE token = %s", [token]).fetchone()
    return session and session["email"]
