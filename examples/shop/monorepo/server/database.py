import os
from pathlib import Path

import psycopg
from psycopg.rows import dict_row


def connect():
    return psycopg.connect(os.environ["DATABASE_URL"], row_factory=dict_row)


def applied(db):
    return [row["file"] for row in db.execute("SELECT file FROM migrations ORDER BY file")]


def migrate():
    """Fails if two migrations of one service have the same number."""
    with connect() as db:
        db.execute("CREATE TABLE IF NOT EXISTS migrations (slot text PRIMARY KEY, file text NOT NULL)")
        for file in sorted(set(map(str, Path().glob("*/migrations/*.sql"))) - set(applied(db))):
            db.execute("INSERT INTO migrations VALUES (%s, %s)", [file.partition("_")[0], file])
            db.execute(Path(file).read_text())
            print("applied", file)


if __name__ == "__main__":
    migrate()
