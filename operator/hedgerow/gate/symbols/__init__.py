"""The dependency graph: who uses a symbol, and which changes break a use that the other side added."""
