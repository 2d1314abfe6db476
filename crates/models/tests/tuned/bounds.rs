//! What exact subsampling and a sparse set-up rest on, against differences and plain matrices.

use langevin::{Ball, Bounds, Posterior, Potential};
use mc_core::{LogDensity, Stream};
use models::*;
use ndarray::{Array1, Array2, Axis};

type Response = fn(&mut Stream) -> f64;

fn bounded_families() -> Vec<(AnyLikelihood, Response)> {
    let prior = LogNormal::new(1.5, 2.0).unwrap();
    let count: Response = |rng| (2.0 * rng.normal()).exp().floor();
    let time: Response = |rng| rng.normal().exp() * [1.0, 1.0, -1.0][rng.below(3)];
    vec![
        (Logistic.into(), |rng| rng.below(2) as f64),
        (Binomial.into(), Stream::uniform),
        (Poisson.into(), count),
        (NegativeBinomial { dispersion: prior }.into(), count),
        (Softmax { classes: 4 }.into(), |rng| rng.below(4) as f64),
        (Linear { sigma: prior }.into(), Stream::normal),
        (Gamma { shape: prior }.into(), |rng| rng.normal().exp()),
        (Weibull { shape: prior }.into(), time),
        (LogLinear { sigma: prior }.into(), time),
    ]
}

/// Rows of which two entries in three are 0, with weights and offsets.
fn model(likelihood: AnyLikelihood, response: Response, is_sparse: bool, rng: &mut Stream) -> Glm {
    let x = Array2::from_shape_simple_fn((40, 4), || {
        f64::from(rng.below(3) == 0) * (1.0 + rng.normal())
    });
    let mut column = |draw: Response| Vec::from_iter((0..40).map(|_| draw(rng)));
    let observed = Observations {
        trials: None,
        responses: column(response),
        weights: Some(column(|rng| rng.below(3) as f64)),
        offsets: Some(column(Stream::normal)),
    };
    let design = design(&x, is_sparse);
    let scaling = Scaling::standardizing(design.summarize(None).into_iter().enumerate(), true)
        .with_response(0.5, 0.7);
    Glm::new(
        likelihood,
        design,
        observed,
        scaling,
        GaussianPrior::Raw(2.0),
    )
    .unwrap()
}

fn design(x: &Array2<f64>, is_sparse: bool) -> Design {
    let entries = |row: usize, out: &mut Vec<_>| out.extend(x.row(row).iter().copied().enumerate());
    if is_sparse {
        Design::from_sparse_rows(x.nrows(), x.ncols(), entries)
    } else {
        Design::new(x.view())
    }
    .unwrap()
}

fn normals(count: usize, rng: &mut Stream) -> Array1<f64> {
    Array1::from_shape_simple_fn(count, || rng.normal())
}

#[test]
fn no_third_derivative_exceeds_its_bound_and_some_come_near() {
    let mut rng = Stream::new(1, 0);
    for (family, (likelihood, response)) in bounded_families().into_iter().enumerate() {
        let mut most = 0.0_f64;
        for case in 0..30 {
            let model = model(likelihood.clone(), response, case % 2 == 0, &mut rng);
            let (size, sd) = (model.dimension(), [0.03, 0.1, 0.2][case % 3]);
            let centre = normals(size, &mut rng) * 0.4;
            let directions =
                Array2::from_shape_fn((size, size), |(i, j)| f64::from(j <= i) * sd * rng.normal());
            let mut found = vec![Default::default(); model.rows()];
            let ball = Ball::new(centre.as_slice().unwrap(), directions.view(), 3.0);
            model.bounds().unwrap().bound(&ball, &mut found);
            for (row, bound) in found.iter().enumerate().cycle().take(400) {
                let mut unit = || {
                    let z = normals(size, &mut rng);
                    z.dot(&directions) / z.dot(&z).sqrt()
                };
                let (point, line) = (&centre + unit() * 2.9, unit());
                let slope = |t: f64| {
                    let mut gradient = vec![0.0; size];
                    model.add_row(&(&point + &line * t).to_vec(), row, 1.0, &mut gradient);
                    line.dot(&Array1::from(gradient))
                };
                let third = ((slope(0.05) - 2.0 * slope(0.0) + slope(-0.05)) / 0.0025).abs();
                assert!(
                    third <= bound.third + 1e-9,
                    "family {family}: {third} is above {bound:?}"
                );
                most = most.max(third / (bound.third + 1e-9));
            }
        }
        assert!(
            most > 0.02,
            "family {family}: the bound is {} times too high",
            1.0 / most
        );
    }
}

#[test]
fn remainders_from_the_predictors_equal_those_from_differences() {
    let mut rng = Stream::new(2, 0);
    for (case, (likelihood, response)) in
        bounded_families().into_iter().cycle().take(18).enumerate()
    {
        let model = model(likelihood, response, case < 9, &mut rng);
        let [centre, from, to] =
            [(); 3].map(|()| (normals(model.dimension(), &mut rng) * 0.2).to_vec());
        let rows = Vec::from_iter((0..25).map(|_| rng.below(model.rows())));
        let [own, plain] =
            [model.bounds().unwrap(), &|_: &Ball, _| 0.0].map(|bounds: &dyn Bounds| {
                let mut changes = vec![0.0; rows.len()];
                bounds.changes(&model, &centre, [&from, &to], &rows, &mut changes);
                changes
            });
        for (own, plain) in own.iter().zip(plain) {
            assert!(
                (own - plain).abs() < 1e-4 * (1.0 + plain.abs()),
                "{case}: {own} is not {plain}"
            );
        }
    }
}

#[test]
fn scaled_products_equal_those_of_the_matrix_written_out() {
    let mut rng = Stream::new(3, 0);
    for case in 0..40 {
        let shape = (20 + rng.below(300), 1 + rng.below(40));
        // The first column is full and far from 0, so that centring it late would lose its digits.
        let entry = |(_, j)| {
            if j == 0 {
                1e6 + rng.normal()
            } else {
                f64::from(rng.below(4) == 0) * rng.normal()
            }
        };
        let x = Array2::from_shape_fn(shape, entry);
        let design = design(&x, case % 2 == 0);
        let scaling =
            Scaling::standardizing(design.summarize(None).into_iter().enumerate(), case % 4 < 3);
        let rows = Vec::from_iter((0..shape.0).map(|_| rng.below(shape.0)));
        let plain = self::design(&x, false).scaled(&scaling).rows(&rows);
        let (scaled, weights) = (design.scaled(&scaling), normals(rows.len(), &mut rng).abs());
        let directions = Array2::from_shape_simple_fn((3, plain.ncols()), || rng.normal());
        let mut along = Array2::zeros((rows.len(), 3));
        scaled.along(directions.view()).each(&rows, |k, products| {
            along.row_mut(k).assign(&ndarray::aview1(products))
        });
        let weighted = &plain * &weights.view().insert_axis(Axis(1));
        for (found, exact) in [
            (scaled.gram(&rows, weights.view()), weighted.t().dot(&plain)),
            (
                scaled
                    .combination(&rows, weights.view())
                    .insert_axis(Axis(0)),
                weighted.sum_axis(Axis(0)).insert_axis(Axis(0)),
            ),
            (along, plain.dot(&directions.t())),
            (scaled.rows(&rows), plain),
        ] {
            assert!(
                (found - &exact)
                    .iter()
                    .zip(&exact)
                    .all(|(error, size)| error.abs() < 1e-7 * (1.0 + size.abs())),
                "{case}"
            );
        }
    }
}

#[test]
fn merged_rows_have_the_same_posterior() {
    let mut rng = Stream::new(4, 0);
    for (is_sparse, values) in [(false, 2), (true, 2), (false, 1000)] {
        let x = Array2::from_shape_simple_fn((5000, 3), || rng.below(values) as f64);
        let mut column = || Vec::from_iter((0..5000).map(|_| rng.below(3) as f64));
        let observed = Observations {
            trials: None,
            responses: column(),
            weights: Some(column()),
            offsets: Some(column()),
        };
        let whole = Glm::new(
            Poisson,
            design(&x, is_sparse),
            observed,
            Scaling::none(3, true),
            GaussianPrior::Raw(2.0),
        )
        .unwrap();
        let Some(merged) = whole.merged() else {
            assert_eq!(values, 1000);
            continue;
        };
        assert_eq!(merged.rows(), 8 * 3 * 3);
        let theta = normals(4, &mut rng).to_vec();
        let [exact, found] = [&whole, &merged].map(|model| Posterior(model).log_density(&theta));
        assert!(
            (found / exact - 1.0).abs() < 1e-12,
            "{found} is not {exact}"
        );
    }
}

#[test]
fn collapsing_refuses_an_effect_that_rounding_hides() {
    let (mut rng, likelihood) = (
        Stream::new(5, 0),
        Linear {
            sigma: LogNormal::new(1.0, 2.0).unwrap(),
        },
    );
    // Times at which something starts and ends. The response is about the difference.
    for (spread, is_hidden) in [(1e2, false), (1e7, true)] {
        let (starts, lengths) = (normals(500, &mut rng) * spread, normals(500, &mut rng));
        let x = ndarray::stack![Axis(1), starts, &starts + &lengths];
        let y = (lengths + normals(500, &mut rng)).to_vec();
        let model = Glm::new(
            likelihood,
            design(&x, false),
            y,
            Scaling::none(2, false),
            GaussianPrior::Raw(1.0),
        )
        .unwrap();
        match Collapsed::new(&model, likelihood) {
            Ok(found) => assert!(!is_hidden && (found.centre()[1] - 1.0).abs() < 0.2),
            Err(error) => assert!(is_hidden && error == Error::NearlyCollinear, "{error}"),
        }
    }
}

#[test]
fn nor_does_one_at_a_corner_of_a_rows_reach() {
    let mut rng = Stream::new(6, 0);
    for (family, (likelihood, response)) in bounded_families().into_iter().enumerate() {
        let size = likelihood.predictors() + likelihood.extras();
        for _ in 0..3000 {
            let (y, at) = (response(&mut rng), normals(size, &mut rng));
            let sds = Array1::from_shape_simple_fn(size, || [0.001, 0.05, 0.3][rng.below(3)]);
            let reach = Reach {
                at: &at.to_vec(),
                sds: &sds.to_vec(),
                radius: 3.0,
            };
            let bound = likelihood.third_derivative(y, reach).unwrap();
            let mut corner = || sds.mapv(|sd| sd * rng.normal().signum());
            let (point, line) = (&at + corner() * 2.9, corner());
            let slope = |t: f64| {
                let mut slopes = vec![0.0; size];
                likelihood.row(y, &(&point + &line * t).to_vec(), &mut slopes);
                line.dot(&Array1::from(slopes))
            };
            let third = ((slope(0.05) - 2.0 * slope(0.0) + slope(-0.05)) / 0.0025).abs();
            assert!(
                third <= bound + 1e-9,
                "family {family}: {third} is above {bound} for {y} in {reach:?}"
            );
        }
    }
}
