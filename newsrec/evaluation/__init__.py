"""Ranking metrics, their intervals, and tests between models."""
