"""Tell users how to install the optional libraries."""

import importlib.util


def install_advice(extra: str) -> str:
    return f'in the source folder of shapefit, run: pip install ".[{extra}]"'


def require(module: str, extra: str, problem: str) -> None:
    """Raise if the module is missing, without the time that importing it takes."""
    if importlib.util.find_spec(module) is None:
        raise ImportError(f"{problem}; {install_advice(extra)}")
