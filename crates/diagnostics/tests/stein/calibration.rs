use diagnostics::stein::{Error, Polynomial, Sample, Scale};
use mc_core::Stream;

use super::{autoregression, with_normal_scores};

/// How many of `runs` the kernel test and the polynomial test reject at 5%.
fn rejections(runs: u64, chains: usize, shape: (usize, usize), rho: f64, sd: f64) -> [u64; 2] {
    let mut counts = [0; 2];
    for run in 0..runs {
        let mut rng = Stream::new(1, run + 1);
        let chains = (0..chains).map(|_| autoregression(shape, rho, sd, &mut rng));
        let [x, scores] = with_normal_scores(chains.collect());
        let kernel = Sample::from_draws(&x, &scores, Scale::default())
            .unwrap()
            .test(run);
        let polynomial = Polynomial::from_draws(&x, &scores, Scale::default())
            .unwrap()
            .test(run);
        for (count, test) in counts.iter_mut().zip([kernel, polynomial]) {
            *count += u64::from(test.unwrap().p_value <= 0.05);
        }
    }
    counts
}

#[test]
fn correct_samplers_are_rejected_at_the_nominal_rate() {
    let mut totals = [0; 2];
    let cases = [
        (1, (600, 2), 0.5),
        (1, (600, 20), 0.5),
        (4, (1500, 1), 0.95),
        (200, (3, 2), 0.99),
        (1, (2400, 2), -0.9),
    ];
    for (chains, shape, rho) in cases {
        let counts = rejections(100, chains, shape, rho, 1.0);
        assert!(
            counts.iter().all(|count| *count <= 14),
            "{counts:?} for {chains} x {shape:?} at {rho}"
        );
        totals = [totals[0] + counts[0], totals[1] + counts[1]];
    }
    // Binomial(500, 0.05) has mean 25 and sd 4.9.
    assert!(
        totals.iter().all(|total| (10..=42).contains(total)),
        "{totals:?}"
    );
}

#[test]
fn a_sampler_a_fifth_too_wide_is_rejected() {
    let counts = rejections(30, 2, (1000, 2), 0.5, 1.2);
    assert!(counts.iter().all(|count| *count >= 29), "{counts:?}");
}

#[test]
fn a_run_of_few_autocorrelation_times_gets_no_p_value() {
    let x = autoregression((500, 2), 0.995, 1.0, &mut Stream::new(1, 0));
    let sample = Sample::new(x.view(), (-&x).view(), Scale::Raw).unwrap();
    assert!(matches!(
        sample.test(1),
        Err(Error::TooShort { draws: 500, .. })
    ));
}
