"""BlackJAX's SGLD on a network with one hidden layer: f64, the loop inside one jit."""

from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from harness import Reply, fastest, serve

jax.config.update("jax_enable_x64", True)

Array = Any
Layers = tuple[Array, ...]


def log_prior(layers: Layers) -> Array:
    return -0.5 * sum(jnp.sum(part**2) for part in layers)


def log_likelihood(layers: Layers, row: tuple[Array, Array]) -> Array:
    (w, b, v, c), (x, label) = layers, row
    return jax.nn.log_softmax(jnp.tanh(x @ w + b) @ v + c)[label]


def flatten(layers: Layers) -> Array:
    return np.concatenate([np.ravel(part) for part in layers])


def sgld(
    folder: str, hidden: int, classes: int, batch: int, step_size: float, steps: int
) -> Reply:
    inputs, labels, flat = (
        jnp.asarray(np.load(f"{folder}/{name}.npy"))
        for name in ("inputs", "labels", "start")
    )
    rows, width = inputs.shape
    w, b, v, c = jnp.split(flat, np.cumsum([width * hidden, hidden, hidden * classes]))
    start = (w.reshape(width, hidden), b, v.reshape(hidden, classes), c)
    gradient = blackjax.sgmcmc.gradients.grad_estimator(log_prior, log_likelihood, rows)
    sampler = blackjax.sgld(gradient)

    @jax.jit
    def run(key: Array, inputs: Array, labels: Array) -> Layers:
        def advance(layers: Layers, key: Array) -> tuple[Layers, None]:
            rows_key, noise_key = jax.random.split(key)
            picked = jax.random.randint(rows_key, (batch,), 0, rows, dtype=jnp.int32)
            minibatch = (inputs[picked], labels[picked])
            # BlackJAX's step size is half of ours.
            return sampler.step(noise_key, layers, minibatch, step_size / 2), None

        return jax.lax.scan(advance, start, jax.random.split(key, steps))[0]

    key = jax.random.key(1)
    seconds, end = fastest(lambda: jax.block_until_ready(run(key, inputs, labels)))
    first = gradient(start, (inputs[:batch], labels[:batch]))
    return {
        "seconds": seconds,
        "gradient": (-flatten(first)).tolist(),
        "distance": float(np.linalg.norm(flatten(end) - flatten(start))),
    }


if __name__ == "__main__":
    serve(sgld)
