"""The limits and thresholds of `qc_rules/`, and the stage that applies them."""
