#!/bin/sh
set -e
python -m server.database
python -m pytest -q
