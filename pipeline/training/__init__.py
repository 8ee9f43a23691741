"""How the bundled weights and the demo cohort are made. A build never imports this."""
