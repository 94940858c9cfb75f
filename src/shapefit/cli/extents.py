"""`--export`: the parts of shapes that a file's points cover."""

from collections.abc import Sequence

from .results import Result


def write_export(path: str, results: Sequence[Result]) -> None:
    from ..exporting import write_extents

    found = (result for result in results if result.fit is not None)
    write_extents(path, ((_name_of(result), result.extent) for result in found))


def _name_of(result: Result) -> str:
    """As the report heads it."""
    name = str(result.fit.shape.name)
    if result.loaded.groups is not None:
        return str(result.label)
    return name if result.label is None else f"{result.label} {name}"
