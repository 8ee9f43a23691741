"""Masks, lines and labels drawn on a film."""
