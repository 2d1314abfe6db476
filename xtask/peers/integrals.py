"""The vegas package on a Gaussian peak, in batch mode."""

import numpy as np
from harness import Reply, fastest, serve
from numpy.typing import NDArray


def peak(points: int) -> Reply:
    """A quarter of the points only adapt. The answer is a value and its variance."""
    import gvar
    import vegas

    def f(x: NDArray[np.float64]) -> NDArray[np.float64]:
        offsets = x - 0.5
        return np.asarray(np.exp(-100 * np.einsum("ij,ij->i", offsets, offsets)))

    def work() -> list[float]:
        gvar.ranseed(2021)
        integrator, batch = vegas.Integrator(4 * [[0, 1]]), vegas.lbatchintegrand(f)
        integrator(batch, nitn=5, neval=points // 20)
        result = integrator(batch, nitn=5, neval=3 * points // 20)
        return [result.mean, result.var]

    seconds, answer = fastest(work)
    return {"seconds": seconds, "answer": answer}


if __name__ == "__main__":
    serve(peak)
