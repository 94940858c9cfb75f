"""One file a shape, named after it. Files that start with an underscore hold shared parts."""
