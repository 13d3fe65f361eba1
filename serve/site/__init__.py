"""What runs on a publisher's pages: the script, and a demo site that uses it."""
