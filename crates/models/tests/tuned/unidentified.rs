//! The network, the factorisation, and the averaging of their predictions.

use langevin::{Batch, Posterior, Potential};
use mc_core::{Observer, Step, Stream};
use models::{Average, Design, Factorization, Network, Rating};
use ndarray::{Array2, aview1};

fn normals(count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Stream::new(seed, 0);
    (0..count).map(|_| rng.normal()).collect()
}

/// More rows than one matrix product takes, and sizes that fill no vector.
fn network() -> (Network, Array2<f64>) {
    let inputs = Array2::from_shape_vec((701, 3), normals(2103, 1)).unwrap();
    let labels = (0..701).map(|row| row % 4).collect();
    (
        Network::new(Design::new(inputs.view()).unwrap(), labels, 7, 0.7).unwrap(),
        inputs,
    )
}

fn factorization() -> Factorization {
    let rate = |(row, value)| Rating {
        user: row % 5,
        item: row % 7,
        value,
    };
    Factorization::new(
        normals(30, 2).into_iter().enumerate().map(rate).collect(),
        (6, 7),
        3,
    )
    .unwrap()
}

fn assert_close(ours: &[f64], wanted: &[f64]) {
    assert_eq!(ours.len(), wanted.len());
    for (ours, wanted) in ours.iter().zip(wanted) {
        assert!(
            (ours - wanted).abs() < 1e-10 * (1.0 + wanted.abs()),
            "{ours} is not {wanted}"
        );
    }
}

#[test]
fn gradients_pass_the_checker() {
    for model in [&network().0 as &dyn Potential, &factorization()] {
        for seed in 0..4 {
            mcmc::check_gradient(&Posterior(model), &normals(model.dimension(), seed)).unwrap();
        }
    }
}

#[test]
fn batches_and_ranges_are_sums_of_rows() {
    for model in [&network().0 as &dyn Potential, &factorization()] {
        let (theta, mut rng) = (normals(model.dimension(), 3), Stream::new(4, 0));
        for count in [0, 1, 13, 320, 321, 700] {
            let rows: Vec<_> = (0..count).map(|_| rng.below(model.rows())).collect();
            let weights = normals(count, 5);
            let (mut together, mut singly) = (theta.clone(), theta.clone());
            model.add_batch(
                &theta,
                Batch {
                    rows: &rows,
                    weights: &weights,
                },
                &mut together,
            );
            for (&row, &weight) in rows.iter().zip(&weights) {
                model.add_row(&theta, row, weight, &mut singly);
            }
            assert_close(&together, &singly);
        }
        let (mut together, mut singly) = (theta.clone(), theta.clone());
        let value = model.add_range(&theta, 2..model.rows(), &mut together);
        let sum: f64 = (2..model.rows())
            .map(|row| model.add_row(&theta, row, 1.0, &mut singly))
            .sum();
        assert_close(&together, &singly);
        assert_close(&[value], &[sum]);
    }
}

#[test]
fn the_network_follows_its_formula() {
    let (network, inputs) = network();
    let theta = normals(network.dimension(), 6);
    let part = |from: usize, shape: (usize, usize)| {
        Array2::from_shape_vec(shape, theta[from..][..shape.0 * shape.1].to_vec()).unwrap()
    };
    let units = (inputs.dot(&part(0, (3, 7))) + part(21, (1, 7))).mapv(f64::tanh);
    let odds = (units.dot(&part(28, (7, 4))) + part(56, (1, 4))).mapv(f64::exp);
    let wanted = &odds
        / &odds
            .sum_axis(ndarray::Axis(1))
            .insert_axis(ndarray::Axis(1));
    let mut chances = vec![0.0; wanted.len()];
    network.predict(&theta, inputs.view(), &mut chances);
    assert_close(&chances, &wanted.iter().copied().collect::<Vec<_>>());
    let loss: f64 = (0..701).map(|row| -wanted[[row, row % 4]].ln()).sum();
    assert_close(&[network.range_value(&theta, 0..701)], &[loss]);
}

#[test]
fn a_rating_is_normal_about_its_prediction() {
    let (model, values) = (factorization(), normals(30, 2));
    let theta = normals(model.dimension(), 7);
    let (noise, sd) = (model.noise(&theta), aview1(&values).std(1.0));
    for (row, value) in values.iter().enumerate() {
        let z = (value - model.predict(&theta, row % 5, row % 7)) / noise;
        assert_close(
            &[model.range_value(&theta, row..row + 1)],
            &[0.5 * z * z + (noise / sd).ln()],
        );
    }
}

#[test]
fn unusable_ratings_are_refused() {
    let build = |values: &[f64], users, rank| {
        let rate = |(user, &value)| Rating {
            user,
            item: 0,
            value,
        };
        Factorization::new(
            values.iter().enumerate().map(rate).collect(),
            (users, 1),
            rank,
        )
    };
    assert!(build(&[1.0, 2.0, 4.0], 3, 2).is_ok());
    assert!(build(&[1.0, 2.0, 4.0], 2, 2).is_err());
    assert!(build(&[1.0, 2.0, 4.0], 3, 0).is_err());
    assert!(build(&[1.0, 2.0, 4.0], 3, usize::MAX).is_err());
    assert!(build(&[1.0, 2.0, f64::NAN], 3, 2).is_err());
    assert!(build(&[2.0, 2.0, 2.0], 3, 2).is_err());
    assert!(build(&[], 3, 2).is_err());
}

#[test]
fn an_oversized_network_is_refused() {
    let design = Design::new(ndarray::array![[0.0], [1.0]].view()).unwrap();
    assert!(Network::new(design, vec![0, 1], usize::MAX, 1.0).is_err());
}

#[test]
fn averages_are_direct_means() {
    let chain = |draws: &[f64]| {
        let mut average = Average::of(2, |theta, out| {
            out.copy_from_slice(&[theta[0], theta[0] * theta[0]])
        });
        for draw in draws.chunks(1) {
            average.observe(draw, &Step::default());
        }
        average.value
    };
    let chains = [chain(&[1.0, 2.0, 3.0]), chain(&[4.0, 5.0, 9.0])];
    let pooled = Average::pool(&chains).unwrap();
    assert_close(&pooled.mean.to_vec(), &[4.0, 136.0 / 6.0]);
    // For two chains the error is half the gap between their means.
    assert_close(&pooled.standard_error.unwrap().to_vec(), &[2.0, 18.0]);
    assert_eq!(Average::pool(&chains[..1]).unwrap().standard_error, None);
    assert_eq!(Average::pool(&[chain(&[])]), None);
    assert_eq!(Average::pool(&[]), None);
}

#[test]
fn the_bias_of_a_prediction_is_not_measured_until_the_step_is_halved() {
    let normal = mc_core::with_gradient(|x, gradient| {
        gradient[0] = -x[0];
        -0.5 * x[0] * x[0]
    });
    let mean_square = |step_size: f64, seed| {
        let average = Average::of(1, |theta, out| out[0] = theta[0] * theta[0]);
        let settings = mc_core::Settings::new(seed).chains(16).draws(40_000);
        let start = mc_core::Start::at([0.0]);
        let mut run =
            mc_core::Run::new(&normal, langevin::ula(step_size), start, average, settings).unwrap();
        run.finish().unwrap();
        Average::pool(run.observers().map(|chain| &chain.value)).unwrap()
    };
    let rough = mean_square(0.6, 1);
    assert!(rough.bias.is_none() && rough.to_string().contains("bias not measured"));
    let measured = rough.with_bias_from(&mean_square(0.3, 2)).unwrap();
    // At step h the variance is 1 / (1 - h / 4).
    let expected = 2.0 * (1.0 / 0.85 - 1.0 / 0.925);
    let error = measured.bias_error.unwrap()[0];
    assert!((measured.bias.unwrap()[0] - expected).abs() < 5.0 * error && error < 0.02);
}
