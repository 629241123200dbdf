from auth import sessions


def test_a_token_names_its_user(db):
    assert sessions.user_of(db, sessions.sign_in(db, "buyer@example.com")) == "buyer@example.com"


def test_an_unknown_token_names_nobody(db):
    assert sessions.user_of(db, "guess") is None
