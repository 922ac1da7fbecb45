"""The distributions of single numbers: each one's sampler, dtype and parameters."""

from raddle.random import _continuous, _discrete
from raddle.random._parameters import (
    CHANCE,
    COUNT,
    MEAN_COUNT,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_NUMBER,
    PROBABILITY,
    REAL,
    Domain,
)
from raddle.random._source import Sampler


class Distribution:
    def __init__(self, method: str, sampler: Sampler, dtype: str, **domains: Domain) -> None:
        self.method, self.sampler, self.dtype, self.domains = method, sampler, dtype, domains


def _floats(method: str, sampler: Sampler, **domains: Domain) -> Distribution:
    return Distribution(method, sampler, "float64", **domains)


def _counts(method: str, sampler: Sampler, **domains: Domain) -> Distribution:
    return Distribution(method, sampler, "int64", **domains)


UNIFORM = _floats("uniform", _continuous.uniform, low=REAL, high=REAL)
NORMAL = _floats("normal", _continuous.normal, loc=REAL, scale=NON_NEGATIVE)
TRIANGULAR = _floats("triangular", _continuous.triangular, left=REAL, mode=REAL, right=REAL)
EXPONENTIAL = _floats("exponential", _continuous.exponential, scale=NON_NEGATIVE)
GAMMA = _floats("gamma", _continuous.gamma, shape=NON_NEGATIVE, scale=NON_NEGATIVE)
BETA = _floats("beta", _continuous.beta, a=POSITIVE, b=POSITIVE)
CHISQUARE = _floats("chisquare", _continuous.chisquare, df=POSITIVE)
STANDARD_T = _floats("standard_t", _continuous.student, df=POSITIVE)
F = _floats("f", _continuous.fisher, dfnum=POSITIVE, dfden=POSITIVE)
STANDARD_CAUCHY = _floats("standard_cauchy", _continuous.cauchy)
LOGNORMAL = _floats("lognormal", _continuous.lognormal, mean=REAL, sigma=NON_NEGATIVE)
LAPLACE = _floats("laplace", _continuous.laplace, loc=REAL, scale=NON_NEGATIVE)
LOGISTIC = _floats("logistic", _continuous.logistic, loc=REAL, scale=NON_NEGATIVE)
GUMBEL = _floats("gumbel", _continuous.gumbel, loc=REAL, scale=NON_NEGATIVE)
RAYLEIGH = _floats("rayleigh", _continuous.rayleigh, scale=NON_NEGATIVE)
PARETO = _floats("pareto", _continuous.pareto, a=POSITIVE)
WEIBULL = _floats("weibull", _continuous.weibull, a=NON_NEGATIVE)
POISSON = _counts("poisson", _discrete.poisson, lam=MEAN_COUNT)
BINOMIAL = _counts("binomial", _discrete.binomial, n=COUNT, p=PROBABILITY)
GEOMETRIC = _counts("geometric", _discrete.geometric, p=CHANCE)
NEGATIVE_BINOMIAL = _counts(
    "negative_binomial", _discrete.negative_binomial, n=POSITIVE_NUMBER, p=CHANCE
)
