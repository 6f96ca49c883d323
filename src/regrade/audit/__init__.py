"""The hash-chained log, and the disposable index beside it."""
