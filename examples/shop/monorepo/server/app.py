import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from auth import sessions
from catalog import products
from payments import invoices

from . import database

ROUTES = {
    "GET /health": lambda db, _: {"migrations": database.applied(db)},
    "GET /products": lambda db, _: products.for_sale(db),
    "POST /sessions": lambda db, body: {"token": sessions.sign_in(db, body["email"])},
    "POST /invoices": lambda db, body: invoices.create(db, products.price_of(db, body["product"])),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/":
            self.answer("text/html", Path("web/index.html").read_text())
        elif route := ROUTES.get(f"{self.command} {self.path}"):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            with database.connect() as db:
                result = route(db, body)
            self.answer("application/json", json.dumps(result))
        else:
            self.send_error(404)

    do_POST = do_GET

    def answer(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())


def listen():
    return HTTPServer(("", int(os.environ.get("PORT", 8080))), Handler)
