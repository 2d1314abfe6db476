"""Models with group-level terms in Stan, as brms writes them: centred predictors, non-centred effects."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import stanli
from harness import Reply, serve


class Case(NamedTuple):
    response: str
    numbers: list[str]
    categories: list[str]
    groups: list[str]
    family: str
    prior_sd: float
    prior_of_sds: float
    # A long run is cut short and scaled. Its short warm-up is then all that Stan is charged for.
    chains: int = 4
    warmup: int = 1000
    draws: int = 1000
    slope: str | None = None


CASES = {
    "cbpp": Case("incidence", [], ["period"], ["herd"], "binomial", 2.5, 1),
    "radon": Case(
        "log_radon", ["floor", "log_uranium"], [], ["county"], "normal", 5, 1
    ),
    "sleepstudy": Case(
        "Reaction", ["Days"], [], ["Subject"], "normal", 500, 50, slope="Days"
    ),
    "verbagg": Case(
        "r2",
        ["Anger"],
        ["Gender", "btype", "situ"],
        ["id", "item"],
        "binary",
        2.5,
        2,
        2,
        400,
        800,
    ),
    "insteval": Case(
        "y", ["service"], [], ["s", "d", "dept"], "normal", 10, 1, 1, 200, 700
    ),
}
LIKELIHOODS = {
    "normal": "y ~ normal_id_glm(X, mu, b, sigma); sigma ~ lognormal(log_sd, 2.5);",
    "binary": "y ~ bernoulli_logit_glm(X, mu, b);",
    "binomial": "y ~ binomial_logit(trials, mu + X * b);",
}


def program(case: Case) -> str:
    is_normal = case.family == "normal"
    data = (
        "vector[N] y; real log_sd;"
        if is_normal
        else "array[N] int y; array[N] int trials;"
    )
    parameters = "real<lower=0> sigma;" if is_normal else ""
    locals_, terms, priors, reported = "", "", "", ""
    for k in range(len(case.groups)):
        data += f" int J{k}; array[N] int g{k};"
        priors += (
            f" s{k} ~ normal(0, {case.prior_of_sds}); to_vector(z{k}) ~ std_normal();"
        )
        if case.slope is None:
            parameters += f" real<lower=0> s{k}; vector[J{k}] z{k};"
            locals_ += f" vector[J{k}] r{k} = s{k} * z{k};"
            terms += f" + r{k}[g{k}]"
            reported += f", s{k}"
            continue
        data += " vector[N] x;"
        parameters += f" vector<lower=0>[2] s{k}; cholesky_factor_corr[2] L; matrix[2, J{k}] z{k};"
        locals_ += f" matrix[J{k}, 2] r = transpose(diag_pre_multiply(s{k}, L) * z{k});"
        locals_ += f" vector[J{k}] first = r[, 1]; vector[J{k}] second = r[, 2];"
        terms += f" + first[g{k}] + second[g{k}] .* x"
        priors += " L ~ lkj_corr_cholesky(2);"
        reported += f", s{k}[1], s{k}[2], L[2, 1]"
    scales = ("sigma" + reported) if is_normal else reported.removeprefix(", ")
    return f"""
        data {{ int N; int K; matrix[N, K] X; vector[K] centres; {data} }}
        parameters {{ real a; vector[K] b; {parameters} }}
        model {{
            {locals_}
            vector[N] mu = a {terms};
            target += normal_lpdf(a - dot_product(centres, b) | 0, {case.prior_sd});
            b ~ normal(0, {case.prior_sd});
            {priors} {LIKELIHOODS[case.family]}
        }}
        generated quantities {{
            real intercept = a - dot_product(centres, b);
            vector[K] slopes = b;
            row_vector[{scales.count(",") + 1 - scales.count("L[")}] scales = [{scales}];
        }}"""


def prepare(case: Case, table: pd.DataFrame) -> tuple[dict[str, Any], list[str]]:
    """Stan's data, and the names that Ergodic gives the parameters."""
    design = table[case.numbers].astype(float)
    for name in case.categories:
        for level in sorted(table[name].unique())[1:]:
            design[f"{name}[{level}]"] = (table[name] == level).astype(float)
    y, centres = table[case.response], design.mean()
    data = {"N": len(y), "K": len(centres), "centres": centres.tolist()}
    data["X"] = (design - centres).to_numpy().tolist()
    names = ["intercept", *design.columns]
    if case.family == "normal":
        data |= {"y": y.astype(float).tolist(), "log_sd": float(np.log(y.std(ddof=0)))}
        names.append("sigma")
    elif case.family == "binary":
        data |= {"y": (y == y.max()).astype(int).tolist(), "trials": [1] * len(y)}
    else:
        data |= {"y": y.tolist(), "trials": table["size"].tolist()}
    for k, name in enumerate(case.groups):
        codes, levels = pd.factorize(table[name])
        data |= {f"J{k}": len(levels), f"g{k}": (codes + 1).tolist()}
        names.append(f"sd(intercept|{name})")
        if case.slope is not None:
            data["x"] = table[case.slope].astype(float).tolist()
            names += [f"sd({case.slope}|{name})", f"cor(intercept,{case.slope}|{name})"]
    return data, names


def fit(name: str, folder: str, out: str) -> Reply:
    """Stan's chains, one after another. The coefficients, sds and correlations go to `out`."""
    case = CASES[name]
    data, names = prepare(case, pd.read_csv(Path(folder) / f"{name}.csv"))
    model = stanli.Model(stan_code=program(case), data=data, fast_math=True)
    began = time.perf_counter()
    run = model.sample(
        chains=case.chains,
        warmup=case.warmup,
        samples=case.draws,
        parallel_chains=1,
        refresh=0,
    )
    seconds = time.perf_counter() - began
    np.save(out, np.ascontiguousarray(run.draws()[:, :, -len(names) :]))
    return {
        "seconds": seconds,
        "warmup": case.warmup,
        "draws": case.draws,
        "names": names,
    }


if __name__ == "__main__":
    serve(fit)
