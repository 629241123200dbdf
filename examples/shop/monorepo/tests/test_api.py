import json
from pathlib import Path

from server.app import ROUTES

API = json.loads(Path("api/openapi.json").read_text())


def test_the_server_has_the_routes_of_the_api():
    declared = {f"{method.upper()} {path}" for path, methods in API["paths"].items() for method in methods}
    assert set(ROUTES) == declared


def test_an_invoice_has_only_the_fields_of_the_api(shop):
    declared = API["components"]["schemas"]["Invoice"]["properties"]
    assert set(shop("/invoices", product="gloves")) <= set(declared)
