"""Parquet files, read by Arrow."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from ...errors import FitError
from ..table import BATCH_ROWS, SAMPLE_ROWS, Columns, Request, Table, array_table


def open_table(file: BinaryIO, request: Request) -> Table:
    source = pyarrow.parquet.ParquetFile(file)
    names = source.schema_arrow.names
    first = next(source.iter_batches(SAMPLE_ROWS), None)
    if first is None:
        raise FitError("it holds no points")

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        for batch in source.iter_batches(BATCH_ROWS, columns=list({names[i] for i in wanted})):
            columns = {column: _values(batch[names[column]]) for column in wanted}
            if request.by is not None and wanted.count(label := wanted[-1]) == 1:
                # As NumPy's numbers, long whole labels beside a null would be rounded.
                columns[label] = np.fromiter(batch[names[label]].to_pylist(), object)
            yield columns

    table = array_table(names, read, dict(enumerate(map(_values, first.columns))))
    index = (source.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    table.index_columns = [column for column, name in enumerate(names) if name in index]
    return table


def _values(column: pa.Array) -> NDArray[Any]:
    if pa.types.is_decimal(column.type):
        # Through text, since the direct cast is not correctly rounded.
        column = column.cast(pa.string()).cast(pa.float64())
    values: NDArray[Any] = column.to_numpy(zero_copy_only=False)
    return values
