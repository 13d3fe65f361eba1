"""The recommender's stages: prepare, train, evaluate, predict, tune, compare."""
