"""From a trained ranker to lists: the catalogue, list rules and reasons."""
