"""The HTTP API: routes, messages, access control and request batching."""
