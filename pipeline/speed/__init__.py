"""Measures speed, memory and size on this machine. A build never imports it."""
