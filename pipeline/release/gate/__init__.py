"""The gate against shortcuts: guessers that never see an image must do no better than chance."""
