"""The training loop and what it needs, for both model families."""
