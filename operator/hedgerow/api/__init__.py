"""The three custom resources, as pydantic models."""
