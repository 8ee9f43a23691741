"""Reads a reply as a person would, by fixed rules. What cannot be read is never guessed."""
