use std::f64::consts::PI;

use autodiff::laws::*;
use autodiff::{Array, Dual, Grid, Value, array, evaluate};
use mc_core::Stream;
use mc_core::simd::at_each_width;

use crate::check_gradient;

const INF: f64 = f64::INFINITY;

trait WithTails: Law {
    fn tails(&self, x: Dual) -> [Dual; 2];
}

impl<F: Family<N>, const N: usize> WithTails for Univariate<F, N> {
    fn tails(&self, x: Dual) -> [Dual; 2] {
        self.log_tails(0, x)
    }
}

fn named(name: &str, a: &[Value]) -> Box<dyn WithTails> {
    macro_rules! laws {
        ($($law:ident($($k:literal),*)),*) => {
            match name {
                $(stringify!($law) => Box::new($law($(a[$k]),*)),)*
                _ => panic!("there is no {name}"),
            }
        };
    }
    laws! {
        normal(0, 1), student_t(0, 1, 2), cauchy(0, 1), laplace(0, 1), logistic(0, 1), uniform(0, 1), lognormal(0, 1),
        exponential(0), gamma(0, 1), inverse_gamma(0, 1), weibull(0, 1), beta(0, 1), half_normal(0), half_cauchy(0),
        bernoulli(0), bernoulli_logit(0), binomial(0, 1), binomial_logit(0, 1), beta_binomial(0, 1, 2), poisson(0),
        poisson_log(0), negative_binomial(0, 1), negative_binomial_log(0, 1)
    }
}

fn constant(name: &str, arguments: &[f64]) -> Box<dyn WithTails> {
    named(name, &arguments.iter().map(Value::from).collect::<Vec<_>>())
}

/// Each line of the table: a law, its arguments, and x with the log density and both log tails.
fn table() -> impl Iterator<Item = (&'static str, Vec<f64>, [f64; 4])> {
    include_str!("scipy_values.txt").lines().map(|line| {
        let (name, numbers) = line.split_once(' ').unwrap();
        let numbers: Vec<f64> = numbers
            .split(' ')
            .map(|word| word.parse().unwrap())
            .collect();
        let (arguments, rest) = numbers.split_last_chunk().unwrap();
        (name, arguments.to_vec(), *rest)
    })
}

/// Each law of the table with its first arguments, which are ordinary ones.
fn ordinary() -> Vec<(&'static str, Vec<f64>)> {
    let mut laws: Vec<_> = table()
        .map(|(name, arguments, _)| (name, arguments))
        .collect();
    laws.dedup_by_key(|law| law.0);
    laws
}

fn close(ours: Dual, theirs: f64, share: f64) -> bool {
    ours == theirs || (ours.value() - theirs).abs() <= share * (1.0 + theirs.abs())
}

#[test]
fn densities_and_tails_are_scipys_in_the_centre_and_far_out() {
    for (name, arguments, [x, density, lower, upper]) in table() {
        let law = constant(name, &arguments);
        let in_lanes = at_each_width(|| law.terms([x; 9].into()).at(8));
        for ours in in_lanes
            .into_iter()
            .chain([law.total(x.into()), law.contribute(x.into(), 1.0).into()])
        {
            assert!(
                close(ours, density, 1e-10),
                "{name}{arguments:?} at {x}: {ours:?} against {density}"
            );
        }
        for (ours, theirs) in law.tails(x.into()).into_iter().zip([lower, upper]) {
            // SciPy has the beta-binomial's upper tail as 1 minus a sum, which loses a small one.
            let is_lost = name == "beta_binomial" && upper < -10.0;
            assert!(
                is_lost || close(ours, theirs, 1e-9),
                "a tail of {name}{arguments:?} at {x}: {ours:?} against {theirs}"
            );
        }
    }
}

#[test]
fn slopes_of_densities_and_tails_agree_with_finite_differences() {
    let mut rng = Stream::new(2, 0);
    for (name, arguments) in ordinary() {
        let (is_discrete, has_trials) = (
            constant(name, &arguments).support() == Support::Discrete,
            name.starts_with("binomial") || name == "beta_binomial",
        );
        for _ in 0..12 {
            let mut point: Vec<f64> = arguments
                .iter()
                .map(|a| a * (0.7 + 0.6 * rng.uniform()))
                .collect();
            point[0] = if has_trials { arguments[0] } else { point[0] };
            let mut x = [0.0_f64];
            while x[0].abs() < 0.05 && !is_discrete || x == [0.0] && rng.below(4) > 0 {
                constant(name, &point).draw(&mut rng, &mut x);
            }
            point.push(x[0]);
            for form in 0..5 {
                check_gradient(name, &point, &|all| {
                    let fixed =
                        |k: usize| (k == 0 && has_trials) || (k + 1 == all.len() && is_discrete);
                    let number = |k: usize| if fixed(k) { point[k].into() } else { all[k] };
                    let spread = |k: usize, many: bool| {
                        if many {
                            Value::from([number(k); 11])
                        } else {
                            number(k).into()
                        }
                    };
                    let (law, last) = (
                        named(
                            name,
                            &(0..all.len() - 1)
                                .map(|k| spread(k, form == 2))
                                .collect::<Vec<_>>(),
                        ),
                        all.len() - 1,
                    );
                    match form {
                        0 | 1 => law.total(spread(last, form == 1)),
                        2 => law.terms(spread(last, true)).exp().sum(),
                        _ => law.tails(number(last))[form - 3].max(-1e3),
                    }
                });
            }
        }
    }
}

const DRAWS: usize = 20_000;

fn draws(law: &dyn Law) -> Vec<f64> {
    let mut all = vec![0.0; DRAWS * law.width()];
    law.draw(&mut Stream::new(3, 0), &mut all);
    all
}

fn assert_share(name: &str, count: usize, chance: f64) {
    let error = (chance * (1.0 - chance) / DRAWS as f64).sqrt();
    assert!(
        (count as f64 / DRAWS as f64 - chance).abs() <= 4.5 * error + 1e-4,
        "{name}: {count} draws for a chance of {chance}"
    );
}

/// The draws between each pair of neighbouring deciles against the density's sum or integral there.
fn assert_draws_follow_density(name: &str, law: &dyn Law) {
    let mut all = draws(law);
    all.sort_by(f64::total_cmp);
    let is_whole = all.iter().all(|x| x.fract() == 0.0);
    for decile in 1..9 {
        let [low, high] = [decile, decile + 1].map(|k| all[k * DRAWS / 10]);
        let (points, width) = if is_whole {
            ((high - low) as usize + 1, 1.0)
        } else {
            (400, (high - low) / 400.0)
        };
        let grid: Vec<f64> = (0..points)
            .map(|k| low + width * (k as f64 + if is_whole { 0.0 } else { 0.5 }))
            .collect();
        let chance = width * law.terms(grid.into()).exp().sum().value();
        assert_share(
            name,
            all.iter().filter(|x| (low..=high).contains(x)).count(),
            chance.min(1.0),
        );
    }
}

#[test]
fn each_sampler_agrees_with_its_density() {
    for (name, arguments) in ordinary() {
        assert_draws_follow_density(name, &*constant(name, &arguments));
    }
    let others: [(&str, &dyn Law); 10] = [
        ("half t", &half_student_t(3.0, 2.0)),
        ("truncated", &normal(1.0, 2.0).truncated(-1.0, 2.0)),
        ("truncated far out", &normal(0.0, 1.0).truncated(40.0, 41.0)),
        (
            "truncated far below",
            &student_t(5.0, 0.0, 1.0).truncated(-INF, -9.0),
        ),
        ("truncated counts", &poisson(2.0).truncated(9.0, INF)),
        ("censored counts", &poisson(4.0).censored(2.0, 5.0)),
        (
            "mixture",
            &mixture(
                [0.2, 0.5, 0.3],
                [normal(-2.0, 1.0), normal(0.0, 0.5), normal(3.0, 2.0)],
            ),
        ),
        ("zero-inflated", &poisson(3.0).or(0.3, exactly(0.0))),
        ("categorical", &categorical_logit([0.0, 1.0, -0.5, 0.3])),
        ("ordered logistic", &ordered_logistic(0.4, [-1.0, 0.2, 1.5])),
    ];
    for (name, law) in others {
        assert_draws_follow_density(name, law);
    }
}

const COVARIANCE: [f64; 9] = [2.0, 0.6, -0.3, 0.6, 1.0, 0.2, -0.3, 0.2, 0.5];

#[test]
fn laws_of_vectors_and_limited_laws_have_the_right_values() {
    let (covariance, mean, shares) = (
        Grid::new(COVARIANCE, 3),
        [1.0, 0.0, -1.0],
        dirichlet([0.5, 2.0, 7.0]),
    );
    let (near, far) = ([0.5, 0.1, -0.7], [40.0, -90.0, 30.0]);
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let cases = [
        // From SciPy.
        (shares.log_density([0.2, 0.3, 0.5]), -0.020419665606090653),
        (shares.log_density([1e-200, 0.25, 0.75]), 231.68383976943645),
        (
            multi_normal(mean, covariance).log_density(near),
            -2.6098010190266123,
        ),
        (
            multi_normal(mean, covariance).log_density(far),
            -14211.704178181697,
        ),
        (
            multi_normal_cholesky(mean, covariance.cholesky())
                .terms([near, far].concat().into())
                .at(1),
            -14211.704178181697,
        ),
        (
            normal(0.0, 1.0).truncated(40.0, 41.0).log_density(40.2),
            -4.3304965194508895,
        ),
        (
            normal(1.0, 2.0).truncated(-1.0, 2.0).log_density(0.3),
            -1.0437400812117543,
        ),
        // Closed forms. A uniform 3 × 3 correlation matrix has the volume π²/2, and the Jacobian is L₂₂.
        (
            lkj_cholesky(3, 1.0).log_density([1.0, 0.0, 0.0, 0.6, 0.8, 0.0, 0.0, 0.0, 1.0]),
            (0.8 * 2.0 / (PI * PI)).ln(),
        ),
        (
            lkj_cholesky(2, 2.0).log_density([1.0, 0.0, 0.6, 0.8]),
            (0.75 * 0.64_f64).ln(),
        ),
        (
            categorical([0.2, 0.5, 0.3]).log_density([2.0, 0.0]),
            0.06_f64.ln(),
        ),
        (
            categorical_logit(Grid::new([0.0, 900.0, 1.0, 1.0], 2)).log_density([0.0, 1.0]),
            -900.0 - 2_f64.ln(),
        ),
        (
            ordered_logistic(0.4, [-1.0, 2.0]).log_density(1.0),
            (sigmoid(1.6) - sigmoid(-1.4)).ln(),
        ),
        (
            ordered_logistic([900.0, -900.0], [-1.0, 2.0]).log_density([0.0, 2.0]),
            -1803.0,
        ),
        (
            weibull(2.0, 1.0)
                .censored(0.5, [30.0, INF])
                .log_density([30.0, 0.5]),
            -900.0 + (1.0 - (-0.25_f64).exp()).ln(),
        ),
        (
            uniform(0.0, 2.0).ordered().log_density([0.1, 0.5, 1.0]),
            0.75_f64.ln(),
        ),
        (
            negative_binomial(4.0, 1e14).log_density(2.0),
            8_f64.ln() - 4.0,
        ),
    ];
    for (case, (ours, theirs)) in cases.into_iter().enumerate() {
        assert!(
            close(ours, theirs, 1e-11),
            "case {case}: {ours:?} against {theirs}"
        );
    }
}

#[test]
fn outside_the_support_is_impossible_and_a_bad_argument_is_nan() {
    let impossible = [
        gamma(2.0, 1.0).log_density(-1.0),
        poisson(2.0).log_density(1.5),
        binomial(3.0, 0.5).log_density([4.0]),
        bernoulli(0.0).log_density(1.0),
        categorical([0.5; 2]).log_density(2.0),
    ];
    assert!(
        impossible.iter().all(|density| *density == -INF),
        "{impossible:?}"
    );
    let invalid = [
        normal(0.0, -1.0).log_density([0.0]),
        bernoulli(1.5).log_density(1.0),
        poisson(-1.0).log_density(0.0),
        beta(0.0, 1.0).log_density(0.5),
    ];
    assert!(
        invalid.iter().all(|density| density.value().is_nan()),
        "{invalid:?}"
    );
}

#[test]
fn compound_laws_agree_with_finite_differences() {
    type Case = (&'static str, fn(&[Dual]) -> Dual);
    fn spread(x: &[Dual]) -> Grid {
        Grid::new(&x[..6], 2)
            .times_transposed(Grid::new(&x[..6], 2))
            .add_diagonal(x[6])
    }
    #[rustfmt::skip]
    let cases: [Case; 11] = [
        ("dirichlet", |x| dirichlet(&x[..3]).log_density(array(&x[3..9]) / 3.0)),
        ("one normal vector", |x| multi_normal(&x[7..10], spread(x)).log_density(&x[9..12])),
        ("normal vectors", |x| multi_normal(&x[7..10], spread(x)).log_density(&x[3..12])),
        ("lkj", |x| lkj_cholesky(3, x[10]).log_density(&x[..9])),
        ("categorical", |x| categorical(array(&x[..3]).softmax()).log_density([2.0, 0.0, 2.0]) + categorical_logit(Grid::new(x, 4)).log_density([3.0, 0.0, 1.0])),
        ("ordered logistic", |x| ordered_logistic(&x[..4], array(&x[4..7]).cumulative_sum()).log_density([0.0, 3.0, 1.0, 2.0])),
        ("mixture", |x| mixture(array(&x[..2]).softmax(), [normal(x[2], x[3]), normal(x[4], x[5])]).log_density(&x[6..])),
        ("inflated", |x| poisson(&x[..3]).or(x[3] / 2.0, exactly(0.0)).log_density([0.0, 2.0, 5.0])),
        ("truncated", |x| gamma(&x[..3], x[3]).truncated(x[4] / 20.0, x[5] + 2.0).log_density(&x[6..9])),
        ("truncated half", |x| half_student_t(x[2], x[3]).truncated(0.0, 5.0).log_density(x[4])),
        ("censored", |x| student_t(x[0], &x[1..4], x[4]).censored(0.0, 3.0).log_density([0.0, 1.0, 3.0])),
    ];
    let mut rng = Stream::new(4, 0);
    for (name, function) in cases {
        for _ in 0..5 {
            check_gradient(
                name,
                &(0..12)
                    .map(|_| 0.2 + 1.5 * rng.uniform())
                    .collect::<Vec<_>>(),
                &function,
            );
        }
    }
    // At a whole shape the continued fraction ends, but its derivative goes on.
    check_gradient("a whole shape", &[2.0, 3.0], &|x| {
        gamma(x[0], 1.0).log_tails(0, 7.0)[1] + beta(x[0], x[1]).log_tails(0, 0.3)[0]
    });
}

#[test]
fn samplers_of_vectors_have_the_right_moments() {
    let mean_of = |law: &dyn Law, figure: &dyn Fn(&[f64]) -> f64| {
        draws(law).chunks(law.width()).map(figure).sum::<f64>() / DRAWS as f64
    };
    let vectors = multi_normal([1.0, 0.0, -1.0], Grid::new(COVARIANCE, 3));
    assert!((mean_of(&vectors, &|x| (x[0] - 1.0) * (x[2] + 1.0)) + 0.3).abs() < 0.03);
    // E x₁ x₃ = a₁ a₃ / (A (A + 1)).
    assert!(
        (mean_of(&dirichlet([0.5, 2.0, 7.0]), &|x| x[0] * x[2]) - 3.5 / (9.5 * 10.5)).abs()
            < 0.0015
    );
    // Every correlation has the variance 1 / (2 shape + K - 1).
    for (i, j) in [(1, 0), (3, 2)] {
        let square = |l: &[f64]| {
            evaluate(l, |l| {
                Array::from(&l[4 * i..4 * i + 4])
                    .dot(&l[4 * j..4 * j + 4])
                    .value()
                    .powi(2)
            })
        };
        assert!((mean_of(&lkj_cholesky(4, 2.0), &square) - 1.0 / 7.0).abs() < 0.005);
    }
}

/// Some laws take one logarithm of a product for a whole array, with code of their own.
#[test]
fn a_contribution_is_the_sum_of_the_terms() {
    type Make = fn(&[Dual], Array) -> Box<dyn Law>;
    type Observe = fn(f64) -> f64;
    let laws: [(Make, Observe); 6] = [
        (
            |x, spread| Box::new(normal(x[0], (spread * x[1]).exp())),
            |u| u,
        ),
        (
            |x, spread| Box::new(student_t(x[1], spread * x[0], x[2])),
            |u| u.powi(9),
        ),
        (
            |x, spread| Box::new(student_t(x[1] * 1e12, spread, x[2])),
            |u| u,
        ),
        (
            |x, spread| Box::new(bernoulli_logit(spread * x[0] * 300.0)),
            |u| f64::from(u > 0.0),
        ),
        (
            |x, spread| Box::new(normal(spread, x[1]).or(x[0], cauchy(0.0, x[2]))),
            |u| 20.0 * u,
        ),
        (
            |x, _| Box::new(exponential(x[1]).or(x[0], uniform(-9.0, -1.0))),
            |u| 1.2 * u.signum() + u,
        ),
    ];
    let mut rng = Stream::new(3, 0);
    for (index, (make, observed)) in laws.into_iter().enumerate() {
        for length in [1, 7, 17, 64, 5001] {
            let spread: Vec<f64> = (0..length).map(|_| 3.0 * rng.normal()).collect();
            let data: Vec<f64> = (0..length)
                .map(|_| observed(6.0 * rng.uniform() - 3.0))
                .collect();
            at_each_width(|| {
                let [summed, termwise] = [true, false].map(|summed| {
                    let mut slopes = [0.0; 3];
                    let value = autodiff::gradient(&[0.3, 2.5, 0.7], &mut slopes, |x| {
                        let law = make(x, Array::from(&spread));
                        match summed {
                            true => law.contribute((&data).into(), -2.0).into(),
                            false => -2.0 * law.total((&data).into()),
                        }
                    });
                    [value, slopes[0], slopes[1], slopes[2]]
                });
                for (a, b) in summed.into_iter().zip(termwise) {
                    assert!(
                        (a - b).abs() < 1e-10 * (1.0 + b.abs()),
                        "law {index} on {length}: {a} against {b}"
                    );
                }
            });
        }
    }
    let total = |sd: f64, x: f64| {
        let (mut sds, mut data) = ([1.0; 40], [0.5; 40]);
        (sds[33], data[33]) = (sd, x);
        [
            normal(0.0, sds).contribute(data.into(), 1.0),
            student_t(3.0, 0.0, 1.0).contribute(data.into(), 1.0),
        ]
    };
    assert!(total(-1.0, 0.5)[0].is_nan() && total(f64::NAN, 0.5)[0].is_nan());
    assert_eq!(total(f64::INFINITY, 0.5)[0], f64::NEG_INFINITY);
    assert_eq!(total(1.0, 1e200), [f64::NEG_INFINITY; 2]);
    assert!(total(1.0, f64::NAN).iter().all(|total| total.is_nan()));
}
