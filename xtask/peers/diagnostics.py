"""ArviZ's summary, and the kernel Stein discrepancy in NumPy by matrix products."""

import numpy as np
from harness import Reply, fastest, serve

BLOCK = 256


def summary(draws: str) -> Reply:
    import arviz

    values = np.load(draws)
    data = arviz.convert_to_dataset({"x": values})
    has_numba = arviz.Numba.numba_flag

    def work() -> Reply:
        quantiles = np.quantile(values, [0.05, 0.5, 0.95], axis=(0, 1))
        # ArviZ's Numba code for this one figure fails on NumPy 2.4.
        arviz.Numba.disable_numba()
        mcse_sd = arviz.mcse(data, method="sd")["x"].values
        if has_numba:
            arviz.Numba.enable_numba()
        return {
            "mean": values.mean(axis=(0, 1)),
            "sd": values.std(axis=(0, 1), ddof=1),
            **dict(zip(["q5", "q50", "q95"], quantiles, strict=True)),
            "mcse_mean": arviz.mcse(data, method="mean")["x"].values,
            "mcse_sd": mcse_sd,
            "ess_bulk": arviz.ess(data, method="bulk")["x"].values,
            "ess_tail": arviz.ess(data, method="tail")["x"].values,
            "rhat": arviz.rhat(data)["x"].values,
        }

    seconds, columns = fastest(work)
    return {"seconds": seconds, "answer": {k: v.tolist() for k, v in columns.items()}}


def ksd(draws: str) -> Reply:
    """Against the standard normal, over one triangle of blocks that fit the cache."""
    x = np.load(draws)
    s = -x
    count, dimension = x.shape

    def work() -> float:
        # Extra columns make the products add each draw's own terms too.
        ones = np.ones(count)
        squares, slopes = (x * x).sum(axis=1), (x * s).sum(axis=1)
        u_left = np.column_stack([-2 * x, squares + 1, ones])
        u_right = np.column_stack([x, ones, squares])
        cross_left = np.column_stack([-x, -s, slopes + dimension - 3, ones])
        cross_right = np.column_stack([s, x, ones, slopes])
        total = 0.0
        for i in range(0, count, BLOCK):
            for j in range(0, i + 1, BLOCK):
                rows, columns = slice(i, i + BLOCK), slice(j, j + BLOCK)
                q2 = 1 / (u_left[rows] @ u_right[columns].T)
                k = cross_left[rows] @ cross_right[columns].T
                k += 3 * q2
                k *= q2
                k += s[rows] @ s[columns].T
                total += (1 if i == j else 2) * float(np.vdot(k, np.sqrt(q2, out=q2)))
        return float(np.sqrt(total) / count)

    seconds, value = fastest(work)
    return {"seconds": seconds, "answer": value}


if __name__ == "__main__":
    serve(summary, ksd)
