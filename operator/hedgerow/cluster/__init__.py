"""Carries requests in from Kubernetes and mirrors results out."""
