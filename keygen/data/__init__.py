"""Keyword corpora: reading, splitting and generating them."""
