"""SciPy's functions that follow the array API standard run on raddle arrays."""

from support.processes import succeeds
from support.requirements import library

library("scipy")


def test_scipy(device):
    script = """
        from scipy import cluster, integrate, special, stats
        a = np.random.default_rng(0).random((5, 8))
        for call in [
            lambda x: special.logsumexp(x, axis=1),
            lambda x: special.softmax(x, axis=0),
            lambda x: stats.zscore(x),
            lambda x: stats.skew(x, axis=1),
            lambda x: stats.entropy(x),
            lambda x: stats.pearsonr(x[0], x[1]).statistic,
            lambda x: stats.f_oneway(x[0], x[1]).statistic,
            lambda x: integrate.trapezoid(x),
            lambda x: cluster.vq.whiten(x),
        ][: None if os.environ["RADDLE_DEVICE"] == "cpu" else 4]:
            found = call(rd.asarray(a))
            assert found.device == os.environ["RADDLE_DEVICE"] and isinstance(found, rd.Array)
            np.testing.assert_allclose(found.numpy(), call(a), 1e-12)
    """
    succeeds(script, SCIPY_ARRAY_API=1, RADDLE_DEVICE=device)
