"""Whether a model's diagnosis depends on the film that it is shown."""
