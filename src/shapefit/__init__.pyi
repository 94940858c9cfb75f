from .errors import FitError as FitError
from .io import read_points as read_points
