"""Finding the shape that most points agree on: the parts of `ransac`."""
