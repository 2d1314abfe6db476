"""QuantEcon's GTH elimination and simulation of a finite chain."""

import numpy as np
from harness import Reply, fastest, serve


def stationary(matrix: str) -> Reply:
    from quantecon import gth_solve

    values = np.load(matrix)
    seconds, law = fastest(lambda: gth_solve(values))
    return {"seconds": seconds, "answer": law.tolist()}


def simulate(matrix: str, steps: int) -> Reply:
    from quantecon import MarkovChain

    chain = MarkovChain(np.load(matrix))
    rng = np.random.default_rng(1)
    seconds, path = fastest(
        lambda: chain.simulate_indices(steps, init=0, random_state=rng)
    )
    return {"seconds": seconds, "answer": np.bincount(path).tolist()}


if __name__ == "__main__":
    serve(stationary, simulate)
