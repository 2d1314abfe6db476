"""A regression on categories by SciPy's sparse matrices: its estimates and their covariance."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
from harness import Reply, fastest, serve

COLUMNS = ["origin", "carrier", "hour", "dest", "date"]
# A weak ridge on the levels of few rows keeps a separated one finite.
RIDGE, FEW_ROWS = 0.1, 100


def read(table: str, response: str) -> tuple[Any, Any, list[str]]:
    """The design with an intercept and each first level left out, the response, and the names."""
    kinds = dict.fromkeys(COLUMNS, "category")
    frame = pd.read_csv(table, usecols=[response, *COLUMNS], dtype=kinds)
    rows, names = len(frame), ["intercept"]
    places = np.zeros((rows, 1 + len(COLUMNS)), dtype=np.int32)
    values = np.ones(places.shape)
    for k, column in enumerate(COLUMNS, 1):
        codes = frame[column].cat.codes.to_numpy().astype(np.int32)
        places[:, k], values[:, k] = len(names) - 1 + codes, codes > 0
        names += [f"{column}[{level}]" for level in frame[column].cat.categories[1:]]
    starts = np.arange(0, places.size + 1, places.shape[1])
    design = scipy.sparse.csr_array((values.ravel(), places.ravel(), starts))
    design.eliminate_zeros()
    return design, frame[response].to_numpy(dtype=float), names


def reply(seconds: float, names: list[str], mean: Any, covariance: Any) -> Reply:
    pairs = zip(mean.tolist(), np.sqrt(np.diag(covariance)).tolist(), strict=True)
    return {"seconds": seconds, "answer": dict(zip(names, pairs, strict=True))}


def logistic(table: str, response: str) -> Reply:
    """The mode and the Hessian by Newton's method. Reading the table is not timed."""
    x, y, names = read(table, response)
    transposed = x.T.tocsr()
    ridge = RIDGE * (np.diff(transposed.indptr) < FEW_ROWS)

    def newton() -> tuple[Any, Any]:
        beta = np.zeros(len(names))
        while True:
            p = 1 / (1 + np.exp(-(x @ beta)))
            weighted = scipy.sparse.diags_array(p * (1 - p)) @ x
            hessian = (transposed @ weighted).toarray() + np.diag(ridge)
            slope = transposed @ (y - p) - ridge * beta
            step = scipy.linalg.solve(hessian, slope, assume_a="pos")
            beta += step
            if step @ slope < 1e-6:
                return beta, hessian

    seconds, (beta, hessian) = fastest(newton)
    return reply(seconds, names, beta, np.linalg.inv(hessian))


def linear(table: str, response: str) -> Reply:
    """From the file to least squares with standard errors, by the normal equations."""

    def solve() -> tuple[list[str], Any, Any]:
        x, y, names = read(table, response)
        inverse = scipy.linalg.inv((x.T @ x).toarray())
        beta = inverse @ (x.T @ y)
        residuals = y - x @ beta
        return names, beta, inverse * (residuals @ residuals) / (len(y) - len(names))

    seconds, answer = fastest(solve)
    return reply(seconds, *answer)


if __name__ == "__main__":
    serve(logistic, linear)
