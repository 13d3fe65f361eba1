"""Articles and click logs in any layout, into the shapes of `newsrec.schema`."""
