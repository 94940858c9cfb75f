"""What every format is reduced to: named columns that are read in batches."""

import functools
import unicodedata
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..errors import FitError
from ..golden import GOLDEN

Item = TypeVar("Item")
Columns: TypeAlias = Mapping[int, NDArray[Any]]

HEAD_BYTES = 1 << 17  # tell the format and the encoding, and hold the sample of an ordinary table
SAMPLE_ROWS = 1000  # tell the layout; enough to outnumber the details above any table
_POLLED = 100  # of those rows tell what most of them are like, to within a few in a hundred
BATCH_ROWS = 1 << 18  # a few megabytes: Python's share of the time is nil, and so is the memory
MAX_COLUMNS = 16_384  # a spreadsheet's limit
MAX_LINE = 1 << 20  # characters; room for that many columns, each with all its digits
MAX_SAMPLES = 50_000_000  # of a mesh; over a gigabyte, and a slip of the finger must not take all
_LONGEST_QUOTE = 40  # characters of the user's text, so that a message stays short

SKIP_ADVICE = "; --skip-invalid drops such rows"


@dataclass(frozen=True)
class Request:
    """What the caller wants from a file, and what they know about it."""

    columns: str | Sequence[str | int] | None = None
    dimension: int | None = None
    timed: bool = False
    weights: str | None = None
    sigma: Sequence[str] = ()
    by: str | None = None
    skip_invalid: bool = False
    decimal: str | None = None
    sheet: str | None = None
    samples: int | None = None  # the points to spread over the faces of what must be a mesh
    mesh_samples: int | None = None  # the same if it is one, but no fewer than it has vertices

    def __post_init__(self) -> None:
        if self.samples and self.samples > MAX_SAMPLES:
            raise FitError(f"a mesh gives at most {MAX_SAMPLES:,} samples, not {self.samples:,}")

    @property
    def wants_faces(self) -> bool:
        return bool(self.samples or (self.mesh_samples and self.columns is None))


class Batch(NamedTuple):
    """Consecutive rows. A row that is to be skipped holds a NaN.

    There is a label for each row or, if there are `codes`, each row's code is its label's place.
    """

    numbers: Array
    labels: Sequence[object] = ()
    codes: NDArray[Any] | None = None


Batches: TypeAlias = Generator[Batch, None, None]


@dataclass
class Table:
    """An open file.

    `names` has an entry for each column, empty where the file gives none. `sample` has the first
    values of the columns that hold numbers. `read(numbers, label)` yields the columns `numbers`,
    and the column `label` unless it is None; it may add to `notes` as it goes.
    """

    names: Sequence[str]
    sample: Columns
    read: Callable[[Sequence[int], int | None], Batches]
    notes: list[str] = field(default_factory=list)
    nan_is_no_return: bool = False
    is_free_form: bool = False  # whether rows that are no points may follow, unmarked
    is_sampled: bool = False  # whether its points were spread over the faces of a mesh
    index_columns: Collection[int] = ()  # are coordinates only if they are named as such
    marked_columns: Sequence[int] = ()  # hold measurements as text, such as 47°22'13"N or 1.5m
    single_columns: Collection[int] = ()  # are stored as float32
    vertex_columns: Sequence[int] = ()  # a mesh's x, y and z: rows that repeat them are dropped

    def __post_init__(self) -> None:
        check_width(len(self.names))

    def title(self, column: int) -> str:
        """The column as reports and plots name it."""
        return self.names[column] or f"column {column + 1}"


def array_table(
    names: Sequence[str], read: Callable[[Sequence[int]], Iterator[Columns]], sample: Columns
) -> Table:
    """A table over a format that stores typed columns; `read` yields the columns asked for."""
    numeric = {
        column: values[:SAMPLE_ROWS].astype(np.float64)
        for column, values in sample.items()
        if values.dtype.kind in "iuf" and values.ndim == 1
    }

    def batches(numbers: Sequence[int], label: int | None) -> Batches:
        for column in numbers:
            if column not in numeric:
                raise FitError(f"{mention(names, column)} does not hold real numbers")
        for part in read(numbers if label is None else [*numbers, label]):
            values = np.stack([part[column] for column in numbers], axis=1, dtype=np.float64)
            if label is None:
                yield Batch(values)
            else:
                labels = part[label].tolist()
                # A point without a label is invalid; NaN is the one label unequal to itself.
                values[[name in (None, "") or name != name for name in labels]] = np.nan
                yield Batch(values, labels)

    singles = [column for column in numeric if is_single(sample[column].dtype)]
    return Table(names, numeric, batches, single_columns=singles)


def poll(rows: Sequence[Item], may_vote: Callable[[Item], object] = bool) -> list[Item]:
    """Enough of the rows that may vote to tell the majority, in order and from all over."""
    voters = (i for i in _shuffled_places(len(rows)) if may_vote(rows[i]))
    return [rows[i] for i in sorted(islice(voters, _POLLED))]


@functools.lru_cache(8)
def _shuffled_places(count: int) -> list[int]:
    """In an order whose every start is spread evenly, in step with no period of the rows."""
    return sorted(range(count), key=lambda place: place * GOLDEN % 1)


def is_single(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" and dtype.itemsize < np.dtype(float).itemsize


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise FitError(
            f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}; put one point in each row"
        )


def mention(names: Sequence[str], column: int) -> str:
    """The column as an error message names it."""
    name = names[column] if column < len(names) else ""
    return f"column {column + 1}" + (f" ({quoted(name)})" if name else "")


def as_seen(text: str) -> str:
    """One spelling of texts that look the same: accents composed, and no-break spaces plain."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def quoted(text: str) -> str:
    """The user's text, short and on one line."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def truncated(promised: int, held: int) -> FitError:
    return FitError(
        f"it declares {counted(promised, 'point')} but holds only {held:,}, so it is truncated"
    )
