"""Faster CPU versions of the models' heaviest operations."""
