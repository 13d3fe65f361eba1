"""Keyword metrics."""
