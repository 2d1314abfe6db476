use mc_core::{Kernel, Settings, Start, Stream, sample};
use mcmc::{Custom, Metropolis, RandomWalk};

#[test]
fn acceptance_is_the_ratio_and_keeps_detailed_balance() {
    for (densities, exact) in [([8.0, 2.0], 0.25), ([1.0, 0.3], 0.3), ([1.0, 2.0], 1.0)] {
        let target = |x: &usize| f64::ln(densities[*x]);
        let mut kernel = Metropolis::new(Custom::new(|x: &mut usize, _: &mut Stream| {
            *x = 1 - *x;
            0.0
        }));
        let mut rng = Stream::new(1, 0);
        let mut leave = |mut x: usize| {
            kernel.start(&target, &x).unwrap();
            kernel.step(&target, &mut x, &mut rng).unwrap()
        };
        assert!((leave(0).acceptance - exact).abs() < 1e-15);
        assert!(
            (densities[0] * leave(0).acceptance - densities[1] * leave(1).acceptance).abs() < 1e-14
        );
        let taken = (0..100_000).filter(|_| leave(0).accepted).count();
        assert!((taken as f64 / 1e5 - exact).abs() < 0.006);
    }
}

#[test]
fn only_the_right_correction_gives_the_target() {
    for (sign, exact) in [(1.0, 0.5), (0.0, 0.1), (-1.0, 1.0 / 82.0)] {
        let proposal = Custom::new(move |x: &mut [f64], rng: &mut Stream| {
            let log_q = |x: f64| (0.9 - 0.8 * x).ln();
            let from = std::mem::replace(&mut x[0], f64::from(rng.uniform() < 0.1));
            sign * (log_q(from) - log_q(x[0]))
        });
        let settings = Settings::new(1).draws(100_000);
        let draws = sample(
            &|_: &[f64]| 0.0,
            Metropolis::new(proposal),
            Start::at([0.0]),
            settings,
        )
        .unwrap();
        assert!((draws.pooled("x[1]").unwrap().mean().unwrap() / exact - 1.0).abs() < 0.06);
    }
}

#[test]
fn a_bad_start_names_the_chain() {
    let target = |x: &[f64]| f64::from((0.0..1.0).contains(&x[0])).ln();
    let outcome = sample(
        &target,
        mcmc::random_walk(),
        Start::each([[0.5], [5.0]]),
        Settings::new(1).chains(2),
    );
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .starts_with("chain 2: the log density")
    );
}

#[test]
fn nan_is_rejected_and_counted() {
    let target = |x: &[f64]| if x[0] < 0.0 { f64::NAN } else { -x[0] };
    let kernel = Metropolis::new(RandomWalk::new(2.0));
    let draws = sample(
        &target,
        kernel,
        Start::at([1.0]),
        Settings::new(1).draws(50_000),
    )
    .unwrap();
    let x = draws.pooled("x[1]").unwrap();
    assert!(x.iter().all(|&x| x >= 0.0) && (x.mean().unwrap() - 1.0).abs() < 0.04);
    // P(x + 2z < 0) = 1/2 - e² Φ(-2).
    assert!((draws.facts.sampling.invalid_densities as f64 / 2e5 - 0.3319).abs() < 0.01);
}
