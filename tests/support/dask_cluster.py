"""A local Dask cluster whose workers a test may kill."""

import contextlib

from support.requirements import library


@contextlib.contextmanager
def two_workers(memory_limit, folder):
    distributed = library("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=str(folder),
    )
    with cluster, distributed.Client(cluster):
        yield
