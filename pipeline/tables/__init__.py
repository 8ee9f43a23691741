"""Every column declared once, and the files that hold the rows."""
