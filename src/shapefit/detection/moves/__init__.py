"""The moves that lower the description length: grow, merge, split, and settle ties."""
