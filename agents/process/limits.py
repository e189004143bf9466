"""The limit on open files, which is often only 1,024 until a process raises it."""

import resource

_BASE = 200  # for the store, the libraries and Dask itself


def allow_open_files(count: int) -> int | None:
    """Raises the limit only as far as needed, since what is measured inherits it.

    Returns the hard limit, if that is too low.
    """
    wanted, (soft, hard) = count + _BASE, resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return None
    is_enough = hard == resource.RLIM_INFINITY or hard >= wanted
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if is_enough else hard, hard))
    return None if is_enough else hard
