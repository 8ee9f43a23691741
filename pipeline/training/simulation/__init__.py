"""Simulated radiographs with exact masks: one projected CT, with varied anatomy drawn in."""
