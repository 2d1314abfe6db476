use mc_core::{BatchMeans, Covariance, Estimate, EstimateError, Moments, Stream};
use proptest::prelude::*;

fn covers(estimate: Estimate, exact: f64) -> f64 {
    f64::from((estimate.value - exact).abs() < 1.96 * estimate.standard_error)
}

fn autoregression(rho: f64, draws: usize, rng: &mut Stream) -> BatchMeans {
    let (mut x, mut means) = (rng.normal(), BatchMeans::new());
    for _ in 0..draws {
        x = rho * x + (1.0 - rho * rho).sqrt() * rng.normal();
        means.push(x);
    }
    means
}

#[test]
fn a_far_origin_costs_no_accuracy() {
    let moments: Moments = [1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0].into_iter().collect();
    assert!((moments.variance().unwrap().value - 1.0).abs() < 1e-14);
}

#[test]
fn a_tenth_of_the_error_takes_100_times_the_draws() {
    let mean = [-0.01, 0.01]
        .into_iter()
        .collect::<Moments>()
        .mean()
        .unwrap();
    assert_eq!(mean.draws_for(0.001), Some(200));
}

#[test]
fn the_error_of_pi_falls_as_the_root_of_the_draws() {
    let (mut rng, pi) = (Stream::new(1, 0), std::f64::consts::PI);
    for n in [10_000, 1_000_000] {
        let draws = (0..n).map(|_| 4.0 * f64::from(rng.uniform().hypot(rng.uniform()) < 1.0));
        let mean = draws.collect::<Moments>().mean().unwrap();
        assert!((mean.value - pi).abs() < 4.0 * mean.standard_error);
        assert!((mean.standard_error / (pi * (4.0 - pi) / f64::from(n)).sqrt() - 1.0).abs() < 0.03);
    }
}

#[test]
fn intervals_cover() {
    let (mut rng, mut hits) = (Stream::new(1, 0), [0.0; 3]);
    for _ in 0..1000 {
        let moments: Moments = (0..2000).map(|_| rng.uniform()).collect();
        hits[0] += covers(moments.mean().unwrap(), 0.5);
        hits[1] += covers(moments.variance().unwrap(), 1.0 / 12.0);
        hits[2] += covers(autoregression(0.8, 5000, &mut rng).mean().unwrap(), 0.0);
    }
    assert!(
        hits.iter().all(|hits| (922.0..=978.0).contains(hits)),
        "{hits:?}"
    );
}

#[test]
fn merged_batch_means_match_the_autoregression() {
    let mut rng = Stream::new(1, 0);
    for rho in [-0.5, 0.0, 0.9] {
        let ratios = (0..40).map(|_| {
            let mut means = autoregression(rho, 30_001, &mut rng);
            means.merge(&autoregression(rho, 9_999, &mut rng));
            assert_eq!(means.count(), 40_000);
            means.mean().unwrap().standard_error / ((1.0 + rho) / (1.0 - rho) / 40_000.0).sqrt()
        });
        let ratio = ratios.sum::<f64>() / 40.0;
        assert!((ratio - 1.0).abs() < 0.1, "{rho}: {ratio}");
    }
    assert_eq!(
        autoregression(0.9999, 1000, &mut rng).mean(),
        Err(EstimateError::TooCorrelated)
    );
}

#[test]
fn every_estimator_warns_of_draws_without_a_variance() {
    let cautions = |draw: fn(&mut Stream) -> f64| {
        let mut counts = [0; 4];
        for seed in 0..100 {
            let mut rng = Stream::new(seed, 0);
            let mut moments = Moments::new();
            let mut covariance = Covariance::new(1);
            let mut batches = BatchMeans::new();
            for x in (0..4000).map(|_| draw(&mut rng)) {
                moments.push(x);
                covariance.push(&[x]).unwrap();
                batches.push(x);
            }
            let found = [
                moments.variance(),
                covariance.covariance(0, 0),
                covariance.mean(0),
                batches.mean(),
            ];
            for (count, found) in counts.iter_mut().zip(found) {
                *count += u32::from(found.unwrap().caution.is_some());
            }
        }
        counts
    };
    let pareto = cautions(|rng| rng.uniform().powf(-1.0 / 1.2));
    assert!(
        pareto[..2] == [100; 2] && pareto[2..].iter().all(|&count| count >= 90),
        "{pareto:?}"
    );
    assert_eq!(cautions(|rng| -rng.uniform().ln()), [0; 4]);
}

proptest! {
    #![proptest_config(super::seeded())]
    #[test]
    fn merges_match_two_passes(draws in prop::collection::vec([-9.0..9.0f64, 0.0..5.0f64], 3..90), cut in 0..90usize) {
        let n = draws.len() as f64;
        let mean = |k: usize| draws.iter().map(|draw| draw[k]).sum::<f64>() / n;
        let (x, y) = (mean(0), mean(1));
        let central = |p, q| draws.iter().map(|d| (d[0] - x).powi(p) * (d[1] - y).powi(q)).sum::<f64>() / n;
        let (mut moments, mut covariance) = (Moments::new(), Covariance::new(2));
        for part in <[_; 2]>::from(draws.split_at(cut.min(draws.len()))) {
            moments.merge(&part.iter().map(|draw| draw[0]).collect());
            let mut partial = Covariance::new(2);
            part.iter().for_each(|draw| partial.push(draw).unwrap());
            covariance.merge(&partial).unwrap();
        }
        prop_assert!((moments.mean().unwrap().value - x).abs() < 1e-12);
        for (found, xy, yy, xxyy) in [
            (moments.variance().unwrap(), central(2, 0), central(2, 0), central(4, 0)),
            (covariance.covariance(0, 1).unwrap(), central(1, 1), central(0, 2), central(2, 2)),
        ] {
            let variance = (xxyy - xy * xy + (xy * xy + central(2, 0) * yy) / (n - 1.0)) / n;
            prop_assert!((found.value - xy * n / (n - 1.0)).abs() < 1e-10);
            prop_assert!((found.standard_error - variance.sqrt()).abs() < 1e-9);
        }
    }
}
