"""A user's own models in Stan and in JAX, over the same free coordinates as ours."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import stanli
from harness import Reply, fastest, serve
from jax.scipy import stats

jax.config.update("jax_enable_x64", True)

Data = dict[str, Any]
Array: TypeAlias = jax.Array
WARMUP = 1000
DRAWS = 1000
# Seconds for each timed batch of gradients.
BATCH = 0.05


def standard(z: Array) -> Array:
    return -0.5 * jnp.sum(z * z)


def half_normal(log_value: Array, sd: float) -> Array:
    return standard(jnp.exp(log_value) / sd) + jnp.sum(log_value)


def half_cauchy(log_value: Array, scale: float) -> Array:
    return log_value - jnp.log1p((jnp.exp(log_value) / scale) ** 2)


def normal(residuals: Array, log_sd: Array) -> Array:
    return standard(residuals * jnp.exp(-log_sd)) - residuals.size * log_sd


def schools(q: Array, data: Data) -> Array:
    fitted = q[0] + jnp.exp(q[1]) * q[2:]
    prior = standard(q[0] / 5) + half_cauchy(q[1], 5) + standard(q[2:])
    return prior + standard((data["y"] - fitted) / data["s"])


def slopes(q: Array, data: Data) -> Array:
    sd, z, group = jnp.exp(q[2:4]), q[6:].reshape(-1, 2), data["g"] - 1
    first = q[0] + sd[0] * z[:, 0]
    second = q[1] + sd[1] * (jnp.tanh(q[4]) * z[:, 0] + z[:, 1] / jnp.cosh(q[4]))
    prior = standard(q[:2] / 5) + half_normal(q[2:4], 1) + half_normal(q[5], 1)
    prior += standard(z) - 4 * jnp.log(jnp.cosh(q[4]))
    return prior + normal(data["y"] - first[group] - second[group] * data["x"], q[5])


def items(q: Array, data: Data) -> Array:
    sd, item = jnp.exp(q[:2]), data["item"] - 1
    hard, sharp = sd[0] * q[-40:-20], jnp.exp(sd[1] * q[-20:])
    odds = sharp[item] * (q[2:-40][data["person"] - 1] - hard[item])
    answers = jnp.sum(data["y"] * odds - jax.nn.softplus(odds))
    return half_normal(q[:2], 1) + standard(q[2:]) + answers


def student(q: Array, data: Data) -> Array:
    nu, z = jnp.exp(q[-1]), (data["y"] - data["X"] @ q[:-2]) * jnp.exp(-q[-2])
    prior = standard(q[:-2] / 2) + half_normal(q[-2], 2) + 2 * q[-1] - 0.1 * nu
    constant = stats.t.logpdf(0.0, nu) - q[-2]
    return prior + z.size * constant - (nu + 1) / 2 * jnp.sum(jnp.log1p(z * z / nu))


def mixture(q: Array, data: Data) -> Array:
    means = [q[0], q[0] + jnp.exp(q[1])]
    weights = [jax.nn.log_sigmoid(q[4]), jax.nn.log_sigmoid(-q[4])]
    first, second = (
        weights[k] - q[2 + k] - 0.5 * ((data["y"] - means[k]) * jnp.exp(-q[2 + k])) ** 2
        for k in (0, 1)
    )
    prior = standard(jnp.array(means) / 2) + q[1] + half_normal(q[2:4], 2)
    return prior + 5 * (weights[0] + weights[1]) + jnp.sum(jnp.logaddexp(first, second))


def volatility(q: Array, data: Data) -> Array:
    phi = jnp.tanh(q[1] / 2)
    shocks = (jnp.exp(q[2]) * q[3:]).at[0].divide(jnp.sqrt(1 - phi * phi))
    _, h = jax.lax.scan(lambda h, shock: (phi * h + shock,) * 2, 0.0, shocks)
    prior = jnp.log1p(-phi * phi) - jnp.log1p((q[0] / 10) ** 2) + half_cauchy(q[2], 5)
    days = jnp.sum(h + q[0] + data["y"] ** 2 * jnp.exp(-h - q[0]))
    return prior + standard(q[3:]) - 0.5 * days


def process(q: Array, data: Data) -> Array:
    rho, alpha, sigma = jnp.exp(q)
    gaps = data["x"][:, None] - data["x"]
    noise = sigma**2 * jnp.eye(len(gaps))
    factor = jnp.linalg.cholesky(alpha**2 * jnp.exp(-0.5 * (gaps / rho) ** 2) + noise)
    white = jax.scipy.linalg.solve_triangular(factor, data["y"], lower=True)
    prior = -5 * q[0] - 5 / rho + half_normal(q[1:], 1)
    return prior + standard(white) - jnp.sum(jnp.log(jnp.diag(factor)))


def predators(q: Array, data: Data) -> Array:
    a, b, c, d = data["dt"] * jnp.exp(q[:4])

    def step(now: tuple[Array, Array], _: None) -> tuple[Any, Any]:
        after = now[0] * (1 + a - b * now[1]), now[1] * (1 - c + d * now[0])
        return after, after

    start = jnp.exp(q[4]), jnp.exp(q[5])
    _, path = jax.lax.scan(step, start, length=data["y"].size // 2)
    residuals = jnp.log(data["y"] / jnp.stack(path, axis=1).ravel())
    prior = standard(q[:4] / 0.5) + standard(q[4:6]) + half_normal(q[6], 1)
    return prior + normal(residuals, q[6])


IN_JAX = (schools, slopes, items, student, mixture, volatility, process, predators)


def in_stan(name: str, data: Data) -> Any:
    code = (Path(__file__).parent / "stan" / f"{name}.stan").read_text()
    return stanli.Model(stan_code=code, data=data, fast_math=True)


def per_call(batch: Callable[[int], object]) -> float:
    calls = max(1, int(BATCH * 10 / fastest(lambda: batch(10))[0]))
    return fastest(lambda: batch(calls))[0] / calls


def stan_call(model: Any, q: Any) -> float:
    """A call less one of an empty model. They take turns, as the difference may be a small part of either."""
    empty = stanli.Model(stan_code="parameters { real x; } model { target += x; }")

    def timed(model: Any, q: Any, calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            model.log_prob_grad(q)
        return (time.perf_counter() - began) / calls

    calls = max(1, int(BATCH / 10 / timed(model, q, 10)))
    turns = [
        (timed(model, q, calls), timed(empty, np.zeros(1), calls)) for _ in range(60)
    ]
    whole, overhead = map(min, zip(*turns, strict=True))
    return float(whole - overhead)


def gradient(name: str, data: str, point: list[float]) -> Reply:
    """Each peer's time for a value and a gradient, without the cost of a call from Python."""
    values, q = json.loads(Path(data).read_text()), np.array(point)
    model = in_stan(name, values)
    seconds = stan_call(model, q)
    stan = {"seconds": seconds, "gradient": model.log_prob_grad(q)[1].tolist()}
    density = {model.__name__: model for model in IN_JAX}.get(name)
    if density is None:
        return {"stan": stan}
    arrays = {key: jnp.asarray(value) for key, value in values.items()}
    both = jax.value_and_grad(density)

    @jax.jit
    def loop(calls: int, q: Array, data: Data) -> Any:
        def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            # Each point depends on the last gradient, so nothing can be hoisted.
            value, slopes = both(state[0], data)
            return state[0] + 1e-300 * slopes, state[1] + value

        return jax.lax.fori_loop(0, calls, step, (q, 0.0))

    seconds = per_call(lambda calls: jax.block_until_ready(loop(calls, q, arrays)))
    slopes = jax.jit(both)(q, arrays)[1].tolist()
    return {"stan": stan, "jax": {"seconds": seconds, "gradient": slopes}}


def fit(name: str, data: str, out: str) -> Reply:
    """Four chains of Stan's NUTS, one after another. The draws are saved to `out`."""
    model = in_stan(name, json.loads(Path(data).read_text()))
    began = time.perf_counter()
    run = model.sample(warmup=WARMUP, samples=DRAWS, parallel_chains=1, refresh=0)
    seconds = time.perf_counter() - began
    np.save(out, np.ascontiguousarray(run.draws()))
    return {"seconds": seconds, "warmup": WARMUP, "draws": DRAWS}


if __name__ == "__main__":
    serve(gradient, fit)
