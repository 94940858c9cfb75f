"""One module for each format that is not a plain text table. Each has an `open_table`."""
