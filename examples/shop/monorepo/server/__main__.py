from . import app, database

database.migrate()
app.listen().serve_forever()
