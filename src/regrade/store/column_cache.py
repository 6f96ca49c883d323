"""Keeps a run's columns beside its log.

The file has a header in MessagePack, with each array's type and length in its place. The arrays'
bytes follow in that order, so that they are written and read without a copy.
"""

from typing import Any, TypeVar

import numpy as np
from msgspec import msgpack
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from regrade.store import cache
from regrade.store.reader import AuditLog
from regrade.suite.schema import Suite

_T = TypeVar("_T")
_SIZE_BYTES = 8
"""The file starts with the size of its header."""


def save(log: AuditLog, columns: object) -> None:
    """Write the cache. If the folder refuses it, the next read is only slower."""
    arrays: list[NDArray[Any]] = []

    def described(item: NDArray[Any] | Suite) -> object:
        if isinstance(item, Suite):  # The log has it.
            return ""
        arrays.append(array := np.ascontiguousarray(_narrowed(item)))
        return dtype_to_descr(array.dtype), len(array)

    header = msgpack.encode(columns, enc_hook=described)
    path = log.path.with_name(cache.COLUMNS_NAME)
    with cache.publishing(path, log.stamp) as draft, draft.open("wb") as file:
        file.write(len(header).to_bytes(_SIZE_BYTES) + header)
        file.writelines(array.view(np.uint8).data for array in arrays)


def load(log: AuditLog, kind: type[_T]) -> _T | None:
    """The cached columns, or None if they are absent, damaged, or of another state of the log."""
    with cache.opened_if_current(log.path.with_name(cache.COLUMNS_NAME), log.stamp) as file:
        if file is None:
            return None

        def restored(wanted: type, described: Any) -> Any:
            if wanted is Suite:
                return log.suite
            description, length = described
            array = np.fromfile(file, descr_to_dtype(description), length)
            return array.astype(np.int64) if array.dtype.kind == "i" else array

        header = file.read(int.from_bytes(file.read(_SIZE_BYTES)))
        return msgpack.decode(header, type=kind, dec_hook=restored)


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Integers in the smallest signed type that holds them, which halves the file."""
    if array.dtype.kind != "i":
        return array
    largest = max(array.max(initial=0), -array.min(initial=0))
    return array.astype(np.min_scalar_type(-1 - int(largest)))
