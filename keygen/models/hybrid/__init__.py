"""The default model: candidates and their ranker, a fine-tuned classifier, and their blend."""
