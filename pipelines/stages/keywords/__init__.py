"""The keyword generator's stages."""
