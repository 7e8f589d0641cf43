"""What the final code costs: each loop, and each function against another compile's."""
