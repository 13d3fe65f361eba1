"""The Ray stages and the command line."""
