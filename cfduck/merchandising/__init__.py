"""Rules, placements and A/B experiments."""
