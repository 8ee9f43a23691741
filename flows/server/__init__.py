"""Runs a Prefect server, and serves the flows on it."""
