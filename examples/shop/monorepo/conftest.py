import json
import threading
from urllib.request import urlopen

import pytest
from server import app, database


@pytest.fixture
def db():
    with database.connect() as connection, connection.transaction(force_rollback=True):
        yield connection


@pytest.fixture(scope="session")
def shop():
    """Calls the real server: `shop(path)` is a GET, and `shop(path, field=value)` a POST."""

    def call(path, **body):
        data = json.dumps(body).encode() if body else None
        with urlopen(f"http://localhost:{server.server_port}{path}", data) as response:
            return json.load(response)

    with app.listen() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield call
        server.shutdown()
