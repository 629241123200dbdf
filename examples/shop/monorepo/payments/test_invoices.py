from payments import invoices


def test_an_invoice_includes_tax(db):
    assert invoices.create(db, 1000)["total"] == 1070
