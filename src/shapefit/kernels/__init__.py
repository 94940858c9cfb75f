"""Compiled numerical code. It knows no particular shape."""
