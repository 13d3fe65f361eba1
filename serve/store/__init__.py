"""What the replicas share: articles, events and models, in SQLite or PostgreSQL."""
