"""The authority on claims and landings, and the only writer of refs."""
