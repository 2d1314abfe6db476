"""One full-data gradient of a logistic regression, in the faster of JAX and NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
from harness import Reply, fastest, serve
from samplers import Array, log_likelihood, log_prior

NEWTON_STEPS = 8


def full_gradient(table: str) -> Reply:
    """The time, and the mode and sds of the normal approximation."""
    values = np.load(table)
    x, y = np.ascontiguousarray(values[:, 1:]), values[:, 0].copy()

    def probabilities(theta: Array) -> Array:
        return 1 / (1 + np.exp(-(x @ theta)))

    def by_hand(theta: Array) -> Array:
        return (y - probabilities(theta)) @ x - theta / 10

    @jax.jit
    @jax.grad
    def by_jax(theta: Array, data: tuple[Array, Array]) -> Array:
        return log_prior(theta) + jnp.sum(log_likelihood(theta, data))

    theta = np.zeros(x.shape[1])
    for _ in range(NEWTON_STEPS):
        p = probabilities(theta)
        covariance = np.linalg.inv((x.T * (p * (1 - p))) @ x + np.eye(len(theta)) / 10)
        theta += covariance @ by_hand(theta)
    sd = np.sqrt(np.diag(covariance))

    point, data = theta + sd, (jnp.asarray(x), jnp.asarray(y))
    numpy_seconds, expected = fastest(lambda: by_hand(point))
    jax_seconds, gradient = fastest(lambda: jax.block_until_ready(by_jax(point, data)))
    np.testing.assert_allclose(gradient, expected, rtol=1e-6)
    return {
        "seconds": min(numpy_seconds, jax_seconds),
        "answer": {"mean": theta.tolist(), "sd": sd.tolist()},
    }


if __name__ == "__main__":
    serve(full_gradient)
