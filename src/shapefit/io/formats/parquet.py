"""Parquet files, read by Arrow."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from ..errors import FitError
from .table import BATCH_ROWS, SAMPLE_ROWS, Columns, Request, Table, array_table


def open_table(file: BinaryIO, request: Request) -> Table:
    source = pyarrow.parquet.ParquetFile(file)
    names = source.schema_arrow.names
    first = next(source.iter_batches(SAMPLE_ROWS), None)
    if first is None:
        raise FitError("it holds no points")

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        for batch in source.iter_batches(BATCH_ROWS, columns=list({names[i] for i in wanted})):
            yield {column: _values(batch[names[column]]) for column in wanted}

    return array_table(names, read, dict(enumerate(map(_values, first.columns))))


def _values(column: pa.Array) -> NDArray[Any]:
    if pa.types.is_decimal(column.type):
        # Through text, since the direct cast is not correctly rounded.
        column = column.cast(pa.string()).cast(pa.float64())
    values: NDArray[Any] = column.to_numpy(zero_copy_only=False)
    return values
