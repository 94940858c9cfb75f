"""What real noise is like: rounded, uneven, and alike between neighbours."""
