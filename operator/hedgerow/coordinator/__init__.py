"""Claims: the waiting line, leases, expansion and submission."""
