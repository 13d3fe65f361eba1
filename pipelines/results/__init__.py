"""What the API's functions return. `to_dict()` gives what the command's `--json` prints."""
