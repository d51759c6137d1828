"""Errors that are meant for the user."""

import errno
import sqlite3


class HomarusError(Exception):
    """One sentence that names the cause and, where there is one, the fix."""


EXPECTED = (HomarusError, OSError, sqlite3.DatabaseError)
"""Failures that come from the user's input or machine, and so get a sentence, not a traceback."""


def explain(error: BaseException) -> str:
    """The sentence to show for an error."""
    if isinstance(error, OSError):
        place = error.filename or "the file"
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return f"The disk is full, so {place} was not written. Free some space and try again."
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            return f"{place} is read-only or not yours. Check its owner and permissions."
        return f"Cannot use {place}: {error.strerror or error}."
    if isinstance(error, sqlite3.DatabaseError):
        return (
            f"The home's database cannot be used: {error}. "
            "Check that the disk has free space and that the home folder is not read-only."
        )
    return str(error) or type(error).__name__
