"""The screen for traits whose samples each have a residual and a weight."""
