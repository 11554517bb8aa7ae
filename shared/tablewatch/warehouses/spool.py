"""Reads a result to its end at once, so that a slow reader keeps no transaction open."""

import pickle
from collections.abc import Iterator
from itertools import chain, islice
from tempfile import TemporaryFile

from tablewatch.model.errors import Failure
from tablewatch.warehouses.base import Row

BATCH_ROWS = 5000


def spooled(rows: Iterator[Row]) -> Iterator[Row]:
    """The same rows. All but the first batch wait in a temporary file."""
    first = list(islice(rows, BATCH_ROWS))
    if len(first) < BATCH_ROWS:
        return iter(first)
    later = _through_a_file(rows)
    next(later)  # fills the file
    return chain(first, chain.from_iterable(later))


def _through_a_file(rows: Iterator[Row]) -> Iterator[list[Row]]:
    try:
        with TemporaryFile() as file:
            while batch := list(islice(rows, BATCH_ROWS)):
                pickle.dump(batch, file)
            file.seek(0)
            yield []
            while file.peek(1):
                yield pickle.load(file)
    except OSError as error:
        raise Failure(f"cannot keep the rows in a temporary file: {error.strerror}") from None
