"""From a corpus to a trained keyword generator."""
