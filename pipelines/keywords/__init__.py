"""The keyword stages: prepare, train, evaluate, generate, tune, compare."""
