"""Judges one change against one contract and a policy."""
