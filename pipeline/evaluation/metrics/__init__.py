"""Each suite's published metrics, with intervals from resampling patients."""
