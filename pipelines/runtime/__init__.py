"""Starting or joining Ray, and running stages on it."""
