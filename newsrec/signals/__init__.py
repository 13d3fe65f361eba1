"""Live signals: their definitions, their replay over a log, and their state in a server."""
