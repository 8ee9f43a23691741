"""From any answer back to the pixels: explain, query and the report."""
