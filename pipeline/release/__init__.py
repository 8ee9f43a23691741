"""Versioned releases: written once, whole or not at all."""
