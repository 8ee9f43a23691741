"""Makes the demo cohort: simulated films, with invented labels, reports and scene graphs."""
