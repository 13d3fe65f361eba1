"""The default model: an index of training titles, candidates from it, and their ranker."""
