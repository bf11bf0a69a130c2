"""Spreading work over this machine's cores, or over a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from controller.errors import InputError

CONNECT_S = 10

Task = TypeVar("Task")
Done = TypeVar("Done")


def spread(
    work: Callable[[Task], Done], tasks: Sequence[Task], jobs: int | None, cluster: str | None
) -> Iterator[Done]:
    """Each task's result, in order."""
    if cluster is None:
        from joblib import Parallel, cpu_count, delayed

        parallel = Parallel(min(jobs or cpu_count(), len(tasks)), return_as="generator")
        yield from parallel(map(delayed(work), tasks))
        return
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'jounce[cluster]'") from None
    try:
        get_address_host_port(cluster, strict=False)  # a Client is slow to give up on a malformed one
        client = Client(cluster, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
    with client:
        if not client.nthreads():
            raise InputError(f"the Dask scheduler at {cluster} has no workers")
        for future in client.map(work, tasks, pure=False):
            yield future.result()
