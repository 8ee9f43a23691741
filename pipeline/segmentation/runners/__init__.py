"""Runs a network on whatever this machine has, as fast as its answers allow."""
