//! Models as a user would write them, on simulated data. `xtask/peers/own.py` has the same ones for Stan and JAX.

use anyhow::{Result, bail};
use mc_core::Stream;
use mc_core::special::logistic as inverse_logit;
use mcmc::laws::*;
use mcmc::{Array, Builder, Declared, Dual, Grid, Matrix, Model, array};
use serde_json::{Value, json};

pub(super) type Own = Model<'static, Declared<'static>>;

/// The model called `name`, and its data for the peers, whose indices count from 1.
pub(super) fn load(name: &str) -> Result<(Own, Value)> {
    let (mut model, mut rng) = (Model::builder(), Stream::new(16, 0));
    let declare = match name {
        "schools" => schools,
        "slopes" => slopes,
        "items" => items,
        "student" => student,
        "mixture" => two_normals,
        "volatility" => volatility,
        "process" => process,
        "predators" => predators,
        "hidden" => hidden,
        "epidemic" => epidemic,
        "factors" => factors,
        _ => bail!("there is no model called {name}"),
    };
    let data = declare(&mut model, &mut rng);
    Ok((model.build()?, data))
}

fn normals(count: usize, sd: f64, rng: &mut Stream) -> Vec<f64> {
    (0..count).map(|_| sd * rng.normal()).collect()
}

fn from_one(indices: &[usize]) -> Vec<usize> {
    indices.iter().map(|index| index + 1).collect()
}

fn schools(model: &mut Builder<'static>, _: &mut Stream) -> Value {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sd = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let mu = model.scalar("mu", normal(0.0, 5.0));
    let tau = model.scalar("tau", half_cauchy(5.0));
    let z = model.vector("z", 8, normal(0.0, 1.0));
    model.observe("y", y, move |x, rows| {
        normal(x[mu] + x[tau] * rows.of(&x[z]), rows.of(&sd))
    });
    json!({"N": 8, "y": y, "s": sd})
}

fn slopes(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const ROWS: usize = 12_000;
    const GROUPS: usize = 400;
    let group: Vec<usize> = (0..ROWS).map(|_| rng.below(GROUPS)).collect();
    let (dose, first, second) = (
        normals(ROWS, 1.0, rng),
        normals(GROUPS, 0.8, rng),
        normals(GROUPS, 0.4, rng),
    );
    let response = |(&g, dose): (&usize, &f64)| {
        1.0 + first[g] + (0.5 + 0.2 * first[g] + second[g]) * dose + rng.normal()
    };
    let y: Vec<f64> = group.iter().zip(&dose).map(response).collect();
    let data = json!({"N": ROWS, "J": GROUPS, "g": from_one(&group), "x": dose, "y": y});
    let mean = model.vector("mean", 2, normal(0.0, 5.0));
    let sd = model.vector("sd", 2, half_normal(1.0));
    let factor = model.vector("factor", 4, lkj_cholesky(2, 2.0));
    let sigma = model.scalar("sigma", half_normal(1.0));
    let effects = model.vector_given("effects", 2 * GROUPS, move |x| {
        multi_normal_cholesky(&x[mean], Grid::new(&x[factor], 2).scale_rows(&x[sd]))
    });
    let [intercept, slope] = [0, 1].map(|k| group.iter().map(|g| 2 * g + k).collect::<Vec<_>>());
    model.observe("y", y, move |x, rows| {
        normal(
            rows.of(&intercept).pick(&x[effects])
                + rows.of(&slope).pick(&x[effects]) * rows.of(&dose),
            x[sigma],
        )
    });
    data
}

fn items(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const PEOPLE: usize = 500;
    const ITEMS: usize = 20;
    let (person, item): (Vec<usize>, Vec<usize>) = (0..PEOPLE * ITEMS)
        .map(|row| (row / ITEMS, row % ITEMS))
        .unzip();
    let (able, hard, log_sharp) = (
        normals(PEOPLE, 1.0, rng),
        normals(ITEMS, 1.0, rng),
        normals(ITEMS, 0.3, rng),
    );
    let answer = |(&p, &i): (&usize, &usize)| {
        u8::from(rng.uniform() < inverse_logit(log_sharp[i].exp() * (able[p] - hard[i])))
    };
    let y: Vec<u8> = person.iter().zip(&item).map(answer).collect();
    let data = json!({"N": y.len(), "P": PEOPLE, "I": ITEMS, "person": from_one(&person), "item": from_one(&item), "y": y});
    let sd = model.vector("sd", 2, half_normal(1.0));
    let ability = model.vector("ability", PEOPLE, normal(0.0, 1.0));
    let difficulty = model.vector_given("difficulty", ITEMS, move |x| normal(0.0, x[sd][0]));
    let sharpness = model.vector_given("sharpness", ITEMS, move |x| lognormal(0.0, x[sd][1]));
    model.observe("y", y, move |x, rows| {
        let item = rows.of(&item);
        bernoulli_logit(
            item.pick(&x[sharpness])
                * (rows.of(&person).pick(&x[ability]) - item.pick(&x[difficulty])),
        )
    });
    data
}

fn student(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const ROWS: usize = 100_000;
    const COLUMNS: usize = 20;
    let table: Vec<Vec<f64>> = (0..ROWS).map(|_| normals(COLUMNS, 1.0, rng)).collect();
    let y: Vec<f64> = table
        .iter()
        .map(|row| row[0] - row[1] + rng.normal() / rng.exponential().powf(0.25))
        .collect();
    let data = json!({"N": ROWS, "K": COLUMNS, "X": table, "y": y});
    let design = Matrix::from_fn(ROWS, COLUMNS, |row, column| table[row][column]);
    let slopes = model.vector("slopes", COLUMNS, normal(0.0, 2.0));
    let sigma = model.scalar("sigma", half_normal(2.0));
    let nu = model.scalar("nu", gamma(2.0, 0.1));
    model.observe("y", y, move |x, rows| {
        student_t(x[nu], rows.of(&design).dot(&x[slopes]), x[sigma])
    });
    data
}

fn two_normals(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    let y: Vec<f64> = (0..1000)
        .map(|_| rng.normal() + if rng.uniform() < 0.4 { -2.0 } else { 2.0 })
        .collect();
    let mu = model.vector("mu", 2, normal(0.0, 2.0).ordered());
    let sigma = model.vector("sigma", 2, half_normal(2.0));
    let share = model.scalar("share", beta(5.0, 5.0));
    model.observe("y", &y, move |x, _| {
        normal(x[mu][1], x[sigma][1]).or(x[share], normal(x[mu][0], x[sigma][0]))
    });
    json!({"N": y.len(), "y": y})
}

fn volatility(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const DAYS: usize = 1000;
    let mut level = 0.0;
    let day = |_| {
        level = 0.95 * level + 0.25 * rng.normal();
        (0.5 * (level - 1.0_f64)).exp() * rng.normal()
    };
    let y: Vec<f64> = (0..DAYS).map(day).collect();
    let mu = model.scalar("mu", cauchy(0.0, 10.0));
    let phi = model.scalar("phi", uniform(-1.0, 1.0));
    let sigma = model.scalar("sigma", half_cauchy(5.0));
    let first = model.scalar("first", normal(0.0, 1.0));
    let z = model.vector("z", DAYS - 1, normal(0.0, 1.0));
    model.observe("y", &y, move |x, rows| {
        let shocks = array([x[first] / (1.0 - x[phi] * x[phi]).sqrt()]).followed_by(&x[z]);
        normal(
            0.0,
            (rows.of(shocks.autoregression(x[phi])) * (x[sigma] / 2.0) + x[mu] / 2.0).exp(),
        )
    });
    json!({"N": DAYS, "y": y})
}

fn process(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const POINTS: usize = 100;
    let at: Vec<f64> = (0..POINTS).map(|_| 10.0 * rng.uniform()).collect();
    let y: Vec<f64> = at.iter().map(|at| at.sin() + 0.3 * rng.normal()).collect();
    let squares: Vec<f64> = at
        .iter()
        .flat_map(|a| at.iter().map(move |b| (a - b).powi(2)))
        .collect();
    let rho = model.scalar("rho", inverse_gamma(5.0, 5.0));
    let alpha = model.scalar("alpha", half_normal(1.0));
    let sigma = model.scalar("sigma", half_normal(1.0));
    model.observe_vectors("y", &y, POINTS, move |x, _| {
        let covariance = (-0.5 / x[rho].powi(2) * &squares).exp() * x[alpha].powi(2);
        multi_normal(
            0.0,
            Grid::new(covariance, POINTS).add_diagonal(x[sigma].powi(2)),
        )
    });
    json!({"N": POINTS, "x": at, "y": y})
}

fn predators(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const STEPS: usize = 200;
    const STEP: f64 = 0.02;
    let y: Vec<f64> = (0..2 * STEPS)
        .map(|k| (0.3 * (k as f64 / 60.0).sin() + 0.1 * rng.normal()).exp())
        .collect();
    let rates = model.vector("rates", 4, lognormal(0.0, 0.5));
    let start = model.vector("start", 2, lognormal(0.0, 1.0));
    let sigma = model.scalar("sigma", half_normal(1.0));
    model.observe("y", &y, move |x, rows| {
        let ([a, b, c, d], mut now) = (
            [0, 1, 2, 3].map(|k| STEP * x[rates][k]),
            [x[start][0], x[start][1]],
        );
        let step = |_| {
            now = [
                now[0] * (1.0 + a - b * now[1]),
                now[1] * (1.0 - c + d * now[0]),
            ];
            now
        };
        let path: Array = (0..STEPS).flat_map(step).collect();
        lognormal(rows.of(path).ln(), x[sigma])
    });
    json!({"N": STEPS, "dt": STEP, "y": y})
}

fn hidden(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    let mut state = 0;
    let step = |_| {
        state = if rng.uniform() < 0.9 {
            state
        } else {
            rng.below(3)
        };
        2.0 * state as f64 + rng.normal()
    };
    let y: Vec<f64> = (0..1000).map(step).collect();
    let data = json!({"N": y.len(), "y": y});
    let mu = model.vector("mu", 3, normal(0.0, 5.0).ordered());
    let sigma = model.scalar("sigma", half_normal(2.0));
    let odds = model.vector("odds", 9, normal(0.0, 2.0));
    model.add("y", move |x| {
        let moves = [0, 1, 2]
            .map(|from| array(&x[odds][3 * from..3 * from + 3]).softmax().ln())
            .map(|row| [0, 1, 2].map(|to| row.at(to)));
        let emissions = [0, 1, 2].map(|state| normal(x[mu][state], x[sigma]).terms((&y).into()));
        let mut forward = emissions.map(|all| all.at(0));
        for t in 1..y.len() {
            forward = [0, 1, 2].map(|to| {
                Dual::ln_sum_exp([0, 1, 2].map(|from| forward[from] + moves[from][to]))
                    + emissions[to].at(t)
            });
        }
        Dual::ln_sum_exp(forward)
    });
    data
}

fn epidemic(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const DAYS: usize = 100;
    const STEP: f64 = 0.25;
    let y: Vec<u32> = (0..DAYS)
        .map(|day| {
            (200.0 * (-(day as f64 / 20.0 - 2.0).powi(2)).exp() * (0.5 + rng.uniform())) as u32
        })
        .collect();
    let rates = model.vector("rates", 2, lognormal(-1.0, 0.5));
    let seed = model.scalar("seed", beta(1.0, 50.0));
    let shape = model.scalar("shape", gamma(2.0, 0.2));
    model.observe("y", &y, move |x, rows| {
        let flow = |[s, i]: [Dual; 2]| {
            let infected = x[rates][0] * s * i;
            [-infected, infected - x[rates][1] * i]
        };
        let ahead =
            |now: [Dual; 2], by: [Dual; 2], step: f64| [0, 1].map(|k| now[k] + step * by[k]);
        let mut now = [1.0 - x[seed], x[seed]];
        let ill = Array::from_fn(DAYS, |_| {
            let a = flow(now);
            let b = flow(ahead(now, a, STEP / 2.0));
            let c = flow(ahead(now, b, STEP / 2.0));
            let d = flow(ahead(now, c, STEP));
            now = ahead(
                now,
                [0, 1].map(|k| a[k] + 2.0 * (b[k] + c[k]) + d[k]),
                STEP / 6.0,
            );
            now[1]
        });
        negative_binomial(1000.0 * rows.of(ill), x[shape])
    });
    json!({"N": DAYS, "dt": STEP, "y": y})
}

fn factors(model: &mut Builder<'static>, rng: &mut Stream) -> Value {
    const ROWS: usize = 500;
    const TESTS: usize = 12;
    const FACTORS: usize = 3;
    let row = |_| {
        let scores = normals(FACTORS, 1.0, rng);
        (0..TESTS)
            .map(|test| scores[test % FACTORS] + rng.normal())
            .collect()
    };
    let y: Vec<Vec<f64>> = (0..ROWS).map(row).collect();
    let loadings = model.vector("loadings", TESTS * FACTORS, normal(0.0, 1.0));
    let noise = model.vector("noise", TESTS, half_normal(1.0));
    model.observe_vectors("y", y.concat(), TESTS, move |x, _| {
        let (loadings, noise) = (Grid::new(&x[loadings], FACTORS), array(&x[noise]));
        multi_normal(
            0.0,
            loadings
                .times_transposed(loadings)
                .add_diagonal(noise * noise),
        )
    });
    json!({"N": ROWS, "D": TESTS, "K": FACTORS, "y": y})
}
