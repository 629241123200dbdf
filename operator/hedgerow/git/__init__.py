"""Objects, diffs, merges and transport."""
