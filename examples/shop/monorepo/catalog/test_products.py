from catalog import products


def test_products_are_listed_by_name(db):
    assert [product["name"] for product in products.for_sale(db)] == ["gloves", "shears", "twine"]
