use autodiff::laws::{Law, normal};
use autodiff::{
    Array, Dual, Grid, Matrix, Picks, Selection, array, contribute, evaluate, gradient, settle,
    take_mistake,
};
use mc_core::Stream;

use crate::check_gradient;

/// A sum with unequal weights, so that a slope in the wrong place shows.
fn weighted(values: Array) -> Dual {
    values.dot(
        (0..values.len())
            .map(|k| (1.0 + k as f64).sin())
            .collect::<Vec<_>>(),
    )
}

/// A positive definite matrix, and a vector, from any numbers.
fn covariance(x: &[Dual]) -> (Grid, Array) {
    let column = Grid::new(x, 1);
    (
        column.times_transposed(column).add_diagonal(array(x) + 1.0),
        array(x).sin(),
    )
}

type Case = (&'static str, fn(&[Dual]) -> Dual);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("arithmetic", |x| (x[0] * x[1] - x[0] / x[1] + 2.0 / x[0] - (3.0 - x[1]) * x[1]) * -x[0]),
    ("powers", |x| x[0].powi(3) * x[1].powf(1.5) + x[0].pow(x[1]) + x[1].sqrt().recip() + (-x[0]).abs()),
    ("logarithms", |x| x[0].exp() * x[1].ln() + x[0].exp_m1() * x[1].ln_1p() + (-x[0]).ln_1m_exp() + x[0].ln_add_exp(x[1]).ln_1p_exp()),
    ("a few terms", |x| Dual::ln_sum_exp([x[0], x[1] * x[0], f64::NEG_INFINITY.into(), x[1]])),
    ("angles", |x| x[0].sin() * x[1].cos() + (x[0] / 2.0).tan() * x[1].atan() + x[0].sinh() * x[1].cosh() + x[0].tanh()),
    ("special", |x| x[0].ln_gamma() * x[1].erf() + x[0].logistic() * x[1].normal_cdf() + (-20.0 * x[0] - 10.0).ln_normal_cdf() + x[1].ln_normal_cdf()),
    ("a product and a branch", |x| x.iter().product::<Dual>() * x[0].max(x[1]) + x[0].min(5.0)),
    ("array arithmetic", |x| weighted((array(x) * array(x).sin() - x[0]) / (x[1] + array(x)) + 2.0 / array(x) - -array(x))),
    ("array functions", |x| { let a = array(x); weighted(a.exp() * a.ln() + a.ln_1p() * a.sqrt() + (-a).abs() * a.logistic() + a.ln_1p_exp() * a.ln_gamma()) }),
    ("functions one by one", |x| { let a = array(x); weighted(a.exp_m1() * a.recip() + a.powi(3) * a.powf(0.3) + a.cos() * a.tanh() + a.erf() * a.normal_cdf() + a.ln_normal_cdf()) }),
    ("reductions", |x| array(x).sum() * array(x).mean() + array(x).ln_sum_exp() * array(x).dot(array(x).ln())),
    ("softmax", |x| weighted(array(x).softmax()) + weighted(array(x).ln_add_exp(array(x).sin()))),
    ("recursions", |x| weighted(array(x).cumulative_sum()) * weighted(array(x).autoregression(x[0] / 3.0))),
    ("elements", |x| { let a = array(x).exp(); weighted(a.slice(1..a.len())) * a.at(1) + weighted(Array::from_fn(3, |k| a.at(k % 2) * x[0])) }),
    ("picks", |x| { let at = [1, 0, 1, 1, x.len() - 1]; weighted(Picks::new(&at).pick(x) * Picks::new(&at).pick_from(array(x).sin())) }),
    ("sorted picks", |x| { let at: Vec<_> = (0..43).map(|k| k / 11 % x.len()).collect(); weighted(Picks::new(&at).pick(x).sin()) }),
    ("joined", |x| weighted(array(&x[1..]).sin().followed_by([2.0]).followed_by(x) * x[0])),
    ("ranges of rows", |x| { let m = Matrix::from_fn(40, x.len(), |i, j| ((i + 3 * j) as f64).cos()); [8..29, 3..20, 32..40].map(|rows| weighted(m.select(Selection::Range(rows)).dot(x).sin())).iter().sum() }),
    ("a long recursion", |x| (0..200).fold(x[0], |state, k| (state * x[k % x.len()]).sin() + state * 0.5)),
    ("contributions", |x| { let (a, law) = (array(x).sin(), normal(x[0], array(x))); x[1] * a.sum() + law.contribute(a.into(), -2.0) + normal(&x[1..], x[0]).contribute((&x[..x.len() - 1]).into(), 0.5) + contribute(x[0] * x[1], 3.0) }),
    ("dense", |x| { let m = Matrix::from_fn(19, x.len(), |i, j| ((i * j) as f64).cos()); weighted(m.dot(x).sin()) + weighted(m.select(Selection::Listed(&[18, 3, 3])).dot(x)) }),
    ("sparse", |x| weighted(Matrix::sparse(4, x.len(), [(3, 1, 2.0), (0, 0, -1.0), (3, 1, 0.5), (1, x.len() - 1, 3.0)]).dot(x).sin())),
    ("grids", |x| { let (m, v) = covariance(x); weighted(Grid::from_columns(&(0..x.len()).map(|k| m.scale_rows(v).column(k) + v).collect::<Vec<_>>()).times(m).transposed().dot(v) + m.diagonal() * m.column(1) * m.row(0)) / 100.0 }),
    ("cholesky", |x| weighted(covariance(x).0.cholesky().entries())),
    ("solves", |x| { let (m, v) = covariance(x); weighted(m.cholesky().solve_lower(v)) + weighted(m.cholesky().solve_lower(m.entries())) }),
    ("blocks", |x| { let shared = array(x).exp(); x[0] * x[1] + (0..3).map(|k| settle(|| weighted(shared * x[k % 2]))).sum::<f64>() }),
];

#[test]
fn every_operation_agrees_with_finite_differences() {
    let mut rng = Stream::new(1, 0);
    for (name, function) in CASES {
        for length in [2, 3, 7, 8, 9, 17, 35] {
            let x: Vec<f64> = (0..length).map(|_| 0.2 + 1.5 * rng.uniform()).collect();
            check_gradient(name, &x, function);
        }
    }
}

#[test]
fn products_and_factors_have_the_right_values() {
    let x: Vec<f64> = (0..37).map(|k| 1.5 + f64::from(k).cos()).collect();
    evaluate(&x, |duals| {
        let (matrix, vector) = covariance(duals);
        let factor = matrix.cholesky();
        let data = Matrix::from_fn(37, 37, |i, j| {
            x[i] * x[j] + if i == j { x[i] + 1.0 } else { 0.0 }
        });
        for gap in [
            factor.times_transposed(factor).entries() - matrix.entries(),
            factor.dot(factor.solve_lower(vector)) - vector,
            data.dot(vector) - matrix.dot(vector),
        ] {
            assert!(gap.abs().iter().all(|gap| gap < 1e-12));
        }
    });
}

#[test]
fn a_warm_gradient_allocates_nothing() {
    let (design, at) = (Matrix::from_fn(50, 9, |i, j| (i + j) as f64), [1, 2, 8]);
    let mut slopes = [0.0; 9];
    let mut once = || {
        gradient(&[0.5; 9], &mut slopes, |x| {
            let chain = Array::from_fn(9, |k| x[k] * x[8 - k]);
            design.dot(chain).ln_sum_exp()
                + Picks::new(&at).pick(x).sum()
                + covariance(x).0.cholesky().diagonal().sum()
        })
    };
    once();
    once();
    assert_eq!(allocation_counter::measure(|| _ = once()).count_total, 0);
}

#[test]
fn mistakes_make_nan_and_are_put_in_words() {
    let cases: [Case; 4] = [
        ("an array of 3 numbers meets one of 2", |x| {
            (array(x) + [1.0, 2.0]).sum()
        }),
        ("row 2 has the index 3", |x| {
            Picks::new(&[0, 3]).pick(x).sum()
        }),
        ("the index 5 is out of range", |x| array(x).at(5)),
        ("row 2, column 1 of a matrix is NaN", |x| {
            Matrix::from_fn(2, 3, |i, _| [1.0, f64::NAN][i])
                .dot(x)
                .sum()
        }),
    ];
    for (words, function) in cases {
        assert!(gradient(&[1.0; 3], &mut [0.0; 3], function).is_nan());
        assert!(take_mistake().unwrap().contains(words), "{words}");
    }
}
