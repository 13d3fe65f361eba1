"""The HTTP API on Ray Serve, its store, and the console."""
