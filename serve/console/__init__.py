"""The web page for trying the served models."""
