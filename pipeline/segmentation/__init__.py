"""Anatomical masks and the check that a film is an upright frontal chest."""
