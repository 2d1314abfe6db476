use diagnostics::stein::{self, Polynomial, Sample, Scale};
use mc_core::Stream;
use ndarray::{Array1, Array2, ArrayView1, Axis, array};

use super::{assert_close, autoregression, with_normal_scores};

fn random(shape: (usize, usize), seed: u64) -> [Array2<f64>; 2] {
    [0, 1].map(|index| autoregression(shape, 0.0, 1.0, &mut Stream::new(seed, index)))
}

fn raw(x: &Array2<f64>, scores: &Array2<f64>) -> Sample {
    Sample::new(x.view(), scores.view(), Scale::Raw).unwrap()
}

/// The Stein kernel from central differences of the base kernel.
fn numerical_kernel(gap: &Array1<f64>, s: ArrayView1<f64>, t: ArrayView1<f64>) -> f64 {
    let step = 1e-4;
    let base =
        |j: usize, shift: f64| (1.0 + gap.dot(gap) + shift * (2.0 * gap[j] + shift)).powf(-0.5);
    let terms = (0..gap.len()).map(|j| {
        let [down, here, up] = [-step, 0.0, step].map(|shift| base(j, shift));
        let (slope, curvature) = (
            (up - down) / (2.0 * step),
            (up - 2.0 * here + down) / (step * step),
        );
        s[j] * t[j] * here + (t[j] - s[j]) * slope - curvature
    });
    terms.sum()
}

#[test]
fn the_weighted_trace_matches_numerical_derivatives() {
    for (seed, shape) in (1..).zip([(1, 1), (2, 3), (64, 2), (65, 1), (150, 7)]) {
        let [x, s] = random(shape, seed);
        let weights = Array1::from_shape_fn(shape.0, |i| ((i + 1) % 4) as f64);
        let trace = raw(&x, &s).with_weights(&weights).unwrap().trace();
        assert_eq!(trace.len(), shape.0);
        let pair = |i: usize, j: usize| {
            weights[i] * weights[j] * numerical_kernel(&(&x.row(i) - &x.row(j)), s.row(i), s.row(j))
        };
        let (mut total, mut mass) = (0.0, 0.0);
        for (i, value) in trace.into_iter().enumerate() {
            total += pair(i, i) + (0..i).map(|j| pair(i, j) + pair(j, i)).sum::<f64>();
            mass += weights[i];
            assert_close(value, total.sqrt() / mass, 1e-6);
        }
    }
}

#[test]
fn draws_far_from_the_origin_or_each_other_lose_no_accuracy() {
    let [x, s] = random((100, 3), 1);
    // On this grid the shifts below are exact.
    let x = x.mapv(|x| (x * 1024.0).round() / 1024.0);
    let near = raw(&x, &s).ksd();
    assert_close(raw(&(&x + 1e12), &s).ksd(), near, 1e-12);
    let apart = ndarray::concatenate![Axis(0), x, &x + 1e12];
    let twice = ndarray::concatenate![Axis(0), s, s];
    assert_close(raw(&apart, &twice).ksd(), near / 2.0_f64.sqrt(), 1e-10);
}

#[test]
fn the_default_scale_ignores_units() {
    let [x, s] = random((100, 3), 1);
    let fixed = Scale::Fixed(x.std_axis(Axis(0), 1.0).to_vec());
    let expected = Sample::new(x.view(), s.view(), fixed).unwrap().ksd();
    let units = array![1e-200, 3.0, 1e200];
    let sample = Sample::new((&x * &units).view(), (&s / &units).view(), Scale::default());
    assert_close(sample.unwrap().ksd(), expected, 1e-12);
}

#[test]
fn the_median_bandwidth_comes_from_distinct_points() {
    for (values, median) in [
        (array![0.0, 0.0, 0.0, 0.0, 1.0], 1.0),
        (array![7.0, 0.0, 1.0, 0.0, 3.0], 3.5),
    ] {
        let x = values.insert_axis(Axis(1));
        assert_eq!(
            Sample::new(x.view(), x.view(), Scale::Median)
                .unwrap()
                .scale(),
            [median]
        );
    }
}

#[test]
fn thinning_adds_the_row_that_most_lowers_the_discrepancy() {
    let [x, s] = random((90, 2), 1);
    let chosen = raw(&x, &s).thin(8).unwrap();
    assert_eq!(chosen.len(), 8);
    for (count, row) in chosen.iter().enumerate() {
        let with = |next: usize| {
            let rows = [&chosen[..count], &[next]].concat();
            raw(&x.select(Axis(0), &rows), &s.select(Axis(0), &rows)).ksd()
        };
        assert!((0..90).all(|other| with(*row) <= with(other)));
    }
}

#[test]
fn the_polynomial_discrepancy_measures_the_error_in_two_moments() {
    // Under N(0, I) the terms' means are -mean, 2 - 2 variance and -2 covariance.
    let x = array![[3.0, 1.0], [-1.0, -1.0], [50.0, 9.0]];
    let sample = Polynomial::new(x.view(), (-&x).view(), Scale::Raw).unwrap();
    let value = sample.with_weights(&[2.0, 2.0, 0.0]).unwrap().discrepancy();
    assert_close(value, f64::sqrt(1.0 + 36.0 + 16.0), 1e-12);
}

#[test]
fn scores_come_from_a_model_and_mark_draws_outside_its_support() {
    let gamma = mc_core::with_gradient(|x, gradient| {
        gradient[0] = 2.0 / x[0] - 1.0;
        2.0 * x[0].ln() - x[0]
    });
    let scores = stein::scores(&gamma, array![[1.0], [4.0], [-1.0]].view());
    assert_eq!([scores[[0, 0]], scores[[1, 0]]], [1.0, -0.5]);
    assert!(scores[[2, 0]].is_nan());
}

#[test]
fn one_and_two_threads_give_the_same_bits() {
    let [x, scores] = with_normal_scores(random((1100, 3), 1).into());
    let [one, two] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| {
            let kernel = Sample::from_draws(&x, &scores, Scale::default()).unwrap();
            let polynomial = Polynomial::from_draws(&x, &scores, Scale::default()).unwrap();
            let tests = [kernel.test(1), polynomial.test(1)].map(Result::unwrap);
            (
                kernel.trace(),
                kernel.thin(20).unwrap(),
                polynomial.discrepancy(),
                tests,
            )
        })
    });
    assert_eq!(one, two);
}
