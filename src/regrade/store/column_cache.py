"""Keeps a run's columns beside its log, in MessagePack. Each array is its type and its bytes."""

from typing import Any, TypeVar

import numpy as np
from msgspec import msgpack
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from regrade.store import cache
from regrade.store.reader import AuditLog
from regrade.suite.schema import Suite

_T = TypeVar("_T")


def save(log: AuditLog, columns: object) -> None:
    """Write the cache. If the folder refuses it, the next read is only slower."""

    def plain(item: NDArray[Any] | Suite) -> object:
        if isinstance(item, Suite):  # The log has it.
            return ""
        array = np.ascontiguousarray(_narrowed(item))
        return dtype_to_descr(array.dtype), array.view(np.uint8).data

    with cache.publishing(log.path.with_name(cache.COLUMNS_NAME), log.stamp) as draft:
        draft.write_bytes(msgpack.encode(columns, enc_hook=plain))


def load(log: AuditLog, kind: type[_T]) -> _T | None:
    """The cached columns, or None if they are absent, damaged, or of another state of the log."""

    def restored(wanted: type, plain: Any) -> Any:
        if wanted is Suite:
            return log.suite
        description, content = plain
        array = np.frombuffer(content, descr_to_dtype(description))
        return array.astype(np.int64) if array.dtype.kind == "i" else array

    content = cache.read_if_current(log.path.with_name(cache.COLUMNS_NAME), log.stamp)
    return None if content is None else msgpack.decode(content, type=kind, dec_hook=restored)


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Integers in the smallest signed type that holds them, which halves the file."""
    if array.dtype.kind != "i":
        return array
    largest = max(array.max(initial=0), -array.min(initial=0))
    return array.astype(np.min_scalar_type(-1 - int(largest)))
