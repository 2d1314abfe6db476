"""BlackJAX at its best: f64, the whole loop inside one jit, compile time left out."""

from collections.abc import Callable
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from harness import Reply, fastest, serve

jax.config.update("jax_enable_x64", True)

Array = Any


def time_steps(
    step: Callable[[Array, Any, Any], Any],
    position: Callable[[Any], Array],
    start: Any,
    data: Any,
    steps: int,
) -> Reply:
    """The time of `steps` steps, and the mean and sd of the positions."""
    origin = position(start)

    @jax.jit
    def run(key: Array, data: Any) -> tuple[Array, Array]:
        def advance(carry: Any, key: Array) -> tuple[Any, None]:
            state, total, squares = carry
            state = step(key, state, data)
            offset = position(state) - origin
            return (state, total + offset, squares + offset**2), None

        zeros = jnp.zeros_like(origin)
        keys = jax.random.split(key, steps)
        (_, total, squares), _ = jax.lax.scan(advance, (start, zeros, zeros), keys)
        mean = total / steps
        return origin + mean, jnp.sqrt(squares / steps - mean**2)

    key = jax.random.key(1)
    seconds, (mean, sd) = fastest(lambda: jax.block_until_ready(run(key, data)))
    return {"seconds": seconds, "mean": mean.tolist(), "sd": sd.tolist()}


def log_prior(theta: Array) -> Array:
    return -jnp.sum(theta**2) / 20


def log_likelihood(theta: Array, row: tuple[Array, Array]) -> Array:
    x, y = row
    eta = x @ theta
    return y * eta - jnp.logaddexp(0.0, eta)


def sgld(
    table: str, start: list[float], batch: int, step_size: float, steps: int
) -> Reply:
    values = np.load(table)
    data = (jnp.asarray(values[:, 1:]), jnp.asarray(values[:, 0]))
    rows = len(values)
    gradient = blackjax.sgmcmc.gradients.grad_estimator(log_prior, log_likelihood, rows)
    sampler = blackjax.sgld(gradient)

    def step(key: Array, theta: Array, data: tuple[Array, Array]) -> Array:
        rows_key, noise_key = jax.random.split(key)
        picked = jax.random.randint(rows_key, (batch,), 0, rows, dtype=jnp.int32)
        minibatch = (data[0][picked], data[1][picked])
        # BlackJAX's step size is half of ours.
        return sampler.step(noise_key, theta, minibatch, step_size / 2)

    return time_steps(step, lambda theta: theta, jnp.asarray(start), data, steps)


def random_walk(dimension: int, scale: float, steps: int) -> Reply:
    sampler = blackjax.normal_random_walk(
        lambda x: -0.5 * jnp.sum(x**2), jnp.full(dimension, scale)
    )
    return time_steps(
        lambda key, state, _: sampler.step(key, state)[0],
        lambda state: state.position,
        sampler.init(jnp.zeros(dimension)),
        None,
        steps,
    )


def nuts(table: str, out: str) -> Reply:
    """Four chains with the default 1000 steps of warm-up, in turn or vectorised."""
    values = np.load(table)
    x, y = jnp.asarray(values[:, 1:]), jnp.asarray(values[:, 0])

    def log_density(theta: Array) -> Array:
        return log_prior(theta) + jnp.sum(log_likelihood(theta, (x, y)))

    def chain(key: Array) -> Array:
        start_key, warmup_key, draws_key = jax.random.split(key, 3)
        start = jax.random.uniform(start_key, (x.shape[1],), minval=-2, maxval=2)
        warmup = blackjax.window_adaptation(blackjax.nuts, log_density)
        (state, tuned), _ = warmup.run(warmup_key, start)
        sampler = blackjax.nuts(log_density, **tuned)

        def advance(state: Any, key: Array) -> tuple[Any, Array]:
            state, _ = sampler.step(key, state)
            return state, state.position

        return jax.lax.scan(advance, state, jax.random.split(draws_key, 1000))[1]

    keys = jax.random.split(jax.random.key(1), 4)

    def time_chains(run: Callable[[Array], Array]) -> tuple[float, Array]:
        compiled = jax.jit(run)
        return fastest(lambda: jax.block_until_ready(compiled(keys)), repeats=2)

    ways = [jax.vmap(chain), lambda keys: jax.lax.map(chain, keys)]
    seconds, draws = min(map(time_chains, ways), key=lambda timed: timed[0])
    np.save(out, np.asarray(draws))
    return {"seconds": seconds}


if __name__ == "__main__":
    serve(sgld, random_walk, nuts)
