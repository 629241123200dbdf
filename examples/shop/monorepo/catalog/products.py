def for_sale(db):
    return db.execute("SELECT name, price FROM products ORDER BY name").fetchall()


def price_of(db, name):
    return db.execute("SELECT price FROM products WHERE name = %s", [name]).fetchone()["price"]
