"""Runs one repository's coordinator and queue."""
