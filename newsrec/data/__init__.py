"""Articles and click logs: reading, summarising and generating them."""
