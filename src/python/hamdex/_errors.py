"""The exceptions, besides `TypeError`, `ValueError` and `OSError`."""


class Error(Exception):
    """A failure of hamdex's own. A failed write leaves the index as it was."""


class ClosedError(Error):
    """The index, snapshot or transaction has been closed."""


class DamagedError(Error):
    """The file failed a checksum or contradicts itself."""


class LockedError(Error):
    """Other writers have kept the turn for longer than `wait`, or a process is stuck."""
