"""Faults while the trees are grown across a real cluster."""

import time
from functools import partial

import numpy as np
import pytest
from distributed import Client

from fairsieve.errors import ServiceError
from fairsieve.flows.cluster_boosting import boost_on_cluster
from fairsieve.learners.stack.all_rows import Batch, BoostingJob
from fairsieve.table.storage.blobs import Blob
from tests.servers import dask_cluster
from tests.support import wait_for

pytestmark = pytest.mark.slow

COLUMNS = np.random.default_rng(0).random((500, 3), np.float32)
BATCH = partial(Batch, COLUMNS, COLUMNS[:, 0], np.ones(500, np.float32))


@pytest.fixture
def boost(tmp_path):
    with dask_cluster(tmp_path) as cluster, Client(cluster.address, set_as_default=False) as client:

        def boost(*batches):
            settings = {"objective": "regression", "seed": 0}
            job = BoostingJob(settings, 5, [], batches, [500] * len(batches), COLUMNS[:50])
            return boost_on_cluster(client, cluster.address, job, str(tmp_path))

        yield boost


def test_a_file_that_storage_has_lost_is_named(boost, tmp_path):
    lost = Blob(str(tmp_path), "0" * 64, ".parquet")
    with pytest.raises(ServiceError, match=r"storage: .* was removed or changed"):
        boost(BATCH, lost.read)
    assert boost(BATCH, BATCH)


def test_a_worker_that_waits_in_vain_for_a_peer_is_not_blamed_on_memory(boost, monkeypatch):
    """Once LightGBM has chosen its ports, other work takes the one thread of a worker."""
    import lightgbm.dask

    choose_ports, busy = lightgbm.dask._assign_open_ports_to_workers, []

    def choose_and_occupy(*, client, workers):
        ports = choose_ports(client=client, workers=workers)
        busy.append(client.submit(time.sleep, 400, workers=workers[-1:], priority=9))
        wait_for(lambda: busy[0].key in client.processing()[workers[-1]])
        return ports

    monkeypatch.setattr(lightgbm.dask, "_assign_open_ports_to_workers", choose_and_occupy)
    with pytest.raises(ServiceError, match="waited two minutes for a peer") as failure:
        boost(BATCH, BATCH)
    assert "memory" not in str(failure.value)
