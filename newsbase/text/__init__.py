"""Headlines as words, tokens and vectors."""
