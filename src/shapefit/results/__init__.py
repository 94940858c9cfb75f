"""What a fit gives back, and what can be worked out from it."""
