"""What commands and flows print."""
