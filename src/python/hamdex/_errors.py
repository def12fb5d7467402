"""The exceptions, besides `TypeError`, `ValueError` and `OSError`."""


class Error(Exception):
    """A failure of hamdex's own. A failed write leaves the index as it was."""


class ClosedError(Error):
    """The index, snapshot or transaction has been closed."""


class DamagedError(Error):
    """The file failed a checksum or contradicts itself."""


class LockedError(Error):
    """Another handle, in this process or another, has the file open for writing, or is stuck."""
