"""Bands of adjacent rows, through which all the points of a large fit count toward its errors."""
