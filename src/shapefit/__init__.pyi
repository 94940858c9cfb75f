from .errors import FitError as FitError
