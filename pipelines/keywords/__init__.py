"""The keyword stages: prepare, train, evaluate, generate, compare."""
