use langevin::{Batch, Posterior, Potential};
use mc_core::{Gradient, Kernel, Stream};
use models::{Design, GaussianPrior, Glm, Logistic, Scaling, Simulated};
use ndarray::{Array1, Array2, Axis, array, aview1};
use proptest::prelude::*;

fn model(x: &Array2<f64>, y: &[f64], intercept: bool, scaled: bool) -> Glm {
    let design = Design::new(x.view()).unwrap();
    let scaling = if scaled {
        Scaling::standardizing(design.summarize(None).into_iter().enumerate(), intercept)
    } else {
        Scaling::none(x.ncols(), intercept)
    };
    Glm::new(
        Logistic,
        design,
        y.to_vec(),
        scaling,
        GaussianPrior::Raw(2.0),
    )
    .unwrap()
}

#[track_caller]
fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f64>,
    exact: impl IntoIterator<Item = &'a f64>,
) {
    for (found, exact) in found.into_iter().zip(exact) {
        assert!(
            (found - exact).abs() < 1e-10 * (1.0 + exact.abs()),
            "{found}, not {exact}"
        );
    }
}

/// Checks what `add` adds to a gradient that is not zero.
#[track_caller]
fn assert_adds<R>(exact: Array1<f64>, add: impl FnOnce(&mut [f64]) -> R) -> R {
    let mut gradient = vec![1.0; exact.len()];
    let value = add(&mut gradient);
    assert_close(&gradient, &(exact + 1.0));
    value
}

fn compare(rows: usize, columns: usize, intercept: bool, scaled: bool, rng: &mut Stream) {
    let data = Simulated::logistic(rows, columns, rng);
    let (x, y) = (data.predictors * 1.5 + 0.5, Array1::from(data.responses));
    let model = model(&x, &y.to_vec(), intercept, scaled);
    let mut z = x.clone();
    if scaled {
        if intercept {
            z -= &x.mean_axis(Axis(0)).unwrap();
        }
        z /= &z.pow2().mean_axis(Axis(0)).unwrap().sqrt();
    }
    let widen =
        |m: Array2<f64>| ndarray::concatenate![Axis(1), Array2::ones((rows, intercept.into())), m];
    let (x, z) = (widen(x), widen(z));
    let [theta, centre] =
        [(); 2].map(|()| (0..z.ncols()).map(|_| rng.normal()).collect::<Vec<_>>());
    let chances = |at: &[f64]| z.dot(&aview1(at)).mapv(|eta| 1.0 / (1.0 + (-eta).exp()));
    let (eta, p) = (z.dot(&aview1(&theta)), chances(&theta));
    let (values, residuals) = (eta.exp().mapv(f64::ln_1p) - &y * &eta, &p - &y);

    let (row, mut totals) = (rng.below(rows), Array1::<f64>::zeros(rows));
    let value = assert_adds(&z.row(row) * residuals[row] * 3.0, |g| {
        model.add_row(&theta, row, 3.0, g)
    });
    assert_close(&[value], &[values[row]]);
    let inside = Array1::from_shape_fn(rows, |i| f64::from(i >= row));
    let value = assert_adds((&inside * &residuals).dot(&z), |g| {
        model.add_range(&theta, row..rows, g)
    });
    assert_close(
        &[value, model.range_value(&theta, row..rows)],
        &[inside.dot(&values); 2],
    );

    let (picks, weights): (Vec<_>, Vec<_>) = (0..rng.below(300))
        .map(|_| (rng.below(rows), rng.exponential()))
        .unzip();
    picks
        .iter()
        .zip(&weights)
        .for_each(|(&i, weight)| totals[i] += weight);
    let batch = Batch {
        rows: &picks,
        weights: &weights,
    };
    model.prefetch(&picks);
    assert_adds((&totals * &residuals).dot(&z), |g| {
        model.add_batch(&theta, batch, g)
    });
    assert_adds(((&p - chances(&centre)) * &totals).dot(&z), |g| {
        model.add_batch_change(&theta, &centre, batch, g)
    });
    let curvatures = totals * &p * (1.0 - &p);
    assert_close(
        &model.batch_hessian(&theta, batch).unwrap(),
        &(&z.t() * &curvatures).dot(&z),
    );

    let unit = |j| Vec::from_iter((0..theta.len()).map(|k| f64::from(j == k)));
    let to_raw = Array2::from_shape_fn((theta.len(), theta.len()), |(i, j)| {
        model.raw_change(&unit(j))[i]
    });
    let raw = to_raw.dot(&aview1(&theta));
    assert_close(&x.dot(&raw), &eta);
    assert_close(&model.jacobian_from_raw().dot(&raw), &theta);
    let value = assert_adds(raw.dot(&to_raw) / 4.0, |g| model.add_prior(&theta, g));
    assert_close(&[value], &[raw.dot(&raw) / 8.0]);
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 6, ..super::seeded() })]
    #[test]
    fn every_method_matches_the_scalar_version(rows in 5..100usize, seed: u64) {
        let mut rng = Stream::new(seed, 0);
        for columns in (1..=34).chain([63, 64, 65, 100]) {
            for (intercept, scaled) in [(false, false), (false, true), (true, false), (true, true)] {
                compare(rows, columns, intercept, scaled, &mut rng);
            }
        }
        compare(rows, 0, true, false, &mut rng);
    }
}

#[test]
fn far_predictors_are_exact() {
    for (eta, y, value, slope) in [
        (1e3, 0.0, 1e3, 1.0),
        (1e3, 1.0, 0.0, 0.0),
        (-1e3, 0.0, 0.0, 0.0),
        (-1e3, 1.0, 1e3, -1.0),
    ] {
        let mut gradient = [0.0];
        let found =
            model(&array![[1.0]], &[y], false, false).add_range(&[eta], 0..1, &mut gradient);
        assert_eq!((found, gradient), (value, [slope]));
    }
}

#[test]
fn sgld_steps_allocate_nothing() {
    let mut rng = Stream::new(1, 0);
    let data = Simulated::logistic(1000, 9, &mut rng);
    let model = model(&data.predictors, &data.responses, true, true);
    let (mut kernel, mut theta) = (langevin::sgld(1e-4, 50), [0.0; 10]);
    kernel.start(&model, &theta[..]).unwrap();
    let mut steps =
        |count| (0..count).for_each(|_| _ = kernel.step(&model, &mut theta[..], &mut rng).unwrap());
    // A thread's first step sizes its scratch memory.
    steps(1);
    assert_eq!(allocation_counter::measure(|| steps(1000)).count_total, 0);
}

#[test]
fn one_and_two_threads_give_the_same_bits() {
    let data = Simulated::logistic(100_001, 20, &mut Stream::new(1, 0));
    let model = model(&data.predictors, &data.responses, false, true);
    let [one, two] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let mut gradient = [0.0; 20];
        let value = pool.install(|| {
            Posterior(&model).log_density_and_gradient(&data.coefficients, &mut gradient)
        });
        (value, gradient)
    });
    assert_eq!(one, two);
}
