"""The model for titles without keywords: their names and noun phrases, and a ranking of them."""
