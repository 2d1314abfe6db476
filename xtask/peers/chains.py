"""QuantEcon's GTH elimination and simulation of a finite chain, and SciPy's LU."""

import numpy as np
from harness import Reply, fastest, serve


def stationary(matrix: str) -> Reply:
    from quantecon import gth_solve

    values = np.load(matrix)
    seconds, law = fastest(lambda: gth_solve(values))
    return {"seconds": seconds, "answer": law.tolist()}


def sparse_stationary(matrix: str) -> Reply:
    """The faster of SuperLU's default order and its order for a symmetric pattern."""
    from scipy import io, sparse
    from scipy.sparse.linalg import splu

    moves = sparse.csr_array(io.mmread(matrix))
    system = (sparse.eye_array(moves.shape[0]) - moves).T.tocsc()[1:, 1:]
    first_moves = moves[[0], 1:].toarray()[0]
    symmetric = {
        "permc_spec": "MMD_AT_PLUS_A",
        "diag_pivot_thresh": 0.0,
        "options": {"SymmetricMode": True},
    }
    timed = [
        fastest(lambda: splu(system).solve(first_moves)),
        fastest(lambda: splu(system, **symmetric).solve(first_moves)),
    ]
    seconds, visits = min(timed, key=lambda pair: pair[0])
    law = np.append(1.0, visits)
    return {"seconds": seconds, "answer": (law / law.sum()).tolist()}


def simulate(matrix: str, steps: int) -> Reply:
    from quantecon import MarkovChain

    chain = MarkovChain(np.load(matrix))
    rng = np.random.default_rng(1)
    seconds, path = fastest(
        lambda: chain.simulate_indices(steps, init=0, random_state=rng)
    )
    return {"seconds": seconds, "answer": np.bincount(path).tolist()}


if __name__ == "__main__":
    serve(stationary, sparse_stationary, simulate)
