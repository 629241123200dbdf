"""Reads a checkout to draft a Repository, and to complete draft tasks."""
