"""Writes scipy_values.txt: a law, its arguments, x, the log density, ln P(X <= x) and ln P(X > x)."""

from pathlib import Path

import numpy as np
from scipy import special, stats

LAWS = {
    "normal": (stats.norm, [(1, 2), (-1e6, 1e-3)]),
    "student_t": (stats.t, [(3.5, 1, 2), (0.7, 0, 1), (1e4, 0, 1)]),
    "cauchy": (stats.cauchy, [(1, 2)]),
    "laplace": (stats.laplace, [(1, 2)]),
    "logistic": (stats.logistic, [(1, 2)]),
    "uniform": (lambda a, b: stats.uniform(a, b - a), [(0, 3)]),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=np.exp(m)), [(1, 2)]),
    "exponential": (lambda r: stats.expon(scale=1 / r), [(3,)]),
    "gamma": (lambda a, r: stats.gamma(a, scale=1 / r), [(0.3, 2), (3, 1), (500, 10)]),
    "inverse_gamma": (lambda a, s: stats.invgamma(a, scale=s), [(2.5, 3)]),
    "weibull": (lambda k, s: stats.weibull_min(k, scale=s), [(0.5, 2), (3, 2)]),
    "beta": (stats.beta, [(0.5, 4), (2, 3), (300, 700)]),
    "half_normal": (lambda s: stats.halfnorm(scale=s), [(2,)]),
    "half_cauchy": (lambda s: stats.halfcauchy(scale=s), [(2,)]),
    "bernoulli": (stats.bernoulli, [(0.3,), (1e-30,)]),
    "bernoulli_logit": (lambda e: stats.bernoulli(special.expit(e)), [(0.4,), (-60,)]),
    "binomial": (stats.binom, [(20, 0.3), (100000, 0.01)]),
    "binomial_logit": (lambda n, e: stats.binom(n, special.expit(e)), [(200, -1)]),
    "beta_binomial": (stats.betabinom, [(30, 0.5, 4), (60, 30, 70)]),
    "poisson": (stats.poisson, [(0.01,), (4,), (1e4,)]),
    "poisson_log": (lambda e: stats.poisson(np.exp(e)), [(2,)]),
    "negative_binomial": (
        lambda m, k: stats.nbinom(k, k / (k + m)),
        [(5, 0.4), (300, 50)],
    ),
    "negative_binomial_log": (
        lambda e, k: stats.nbinom(k, k / (k + np.exp(e))),
        [(1, 2)],
    ),
}

lines = []
for name, (make, cases) in LAWS.items():
    for arguments in cases:
        law = make(*arguments)
        discrete = hasattr(law.dist, "pmf")
        far = 1e-12 if discrete else 1e-100
        points = [*law.ppf([far, 1e-6, 0.3, 0.8]), *law.isf([1e-6, far])]
        for x in sorted(
            {float(x) for x in points if np.isfinite(x) and abs(x) < 1e150}
        ):
            density = law.logpmf(x) if discrete else law.logpdf(x)
            if np.isfinite(density):
                numbers = [*arguments, x, density, law.logcdf(x), law.logsf(x)]
                lines.append(" ".join([name, *(repr(float(n)) for n in numbers)]))
Path(__file__).with_suffix(".txt").write_text("\n".join(lines) + "\n")
