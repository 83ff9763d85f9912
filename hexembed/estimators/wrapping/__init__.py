"""Another classifier in front of the balls, or of inference."""
