from decimal import ROUND_DOWN, Decimal

TAX = Decimal("0.07")


def with_tax(cents):
    return int((cents * (1 + TAX)).to_integral_value(ROUND_DOWN))


def create(db, cents):
    return db.execute("INSERT INTO invoices (total) VALUES (%s) RETURNING *", [with_tax(cents)]).fetchone()
