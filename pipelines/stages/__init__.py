"""What each command does, written once for both runners."""
