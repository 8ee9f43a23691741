"""Measures a segmenter against known geometry and against real films of unseen patients."""
