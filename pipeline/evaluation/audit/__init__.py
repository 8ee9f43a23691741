"""Whether a model's answers depend on the film that it is shown."""
