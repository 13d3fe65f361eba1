"""The recommender's stages."""
