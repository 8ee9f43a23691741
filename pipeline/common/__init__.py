"""Small tools that know nothing of radiographs."""
