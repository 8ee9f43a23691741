"""Puts a model through a release, and scores its stored replies."""
