"""Image files as grey arrays, their coordinate frames, and drawing on them."""
