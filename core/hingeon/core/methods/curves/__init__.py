"""Effect curves: how the prediction moves as a feature does."""
