//! Dispersed starts.

use mc_core::{Settings, Stream};

#[test]
fn dispersed_starts_avoid_absurd_points_and_reach_both_modes() {
    // Modes at ±1, the right one far lower, with a cliff beyond 1.5 and no density below -1.5.
    let target = |x: &[f64]| match x[0] {
        x if x < -1.5 => f64::NAN,
        x if x > 1.5 => -1e12,
        x => -(x.abs() - 1.0).powi(2) - 20.0 * f64::from(x > 0.0),
    };
    let starts: Vec<f64> = (0..100)
        .flat_map(|seed| {
            let stay = mcmc::Gibbs::new(|_: &mut [f64], _: &mut Stream| {});
            let start = mcmc::dispersed(&target, 1);
            let draws = mc_core::sample(&target, stay, start, Settings::new(seed).draws(1));
            draws.unwrap().pooled("x[1]").unwrap().to_vec()
        })
        .collect();
    assert!(starts.iter().all(|x| x.abs() <= 1.5));
    let count = starts.len() as f64;
    let share = starts.iter().filter(|&&x| x > 0.0).count() as f64 / count;
    assert!((share - 0.5).abs() < 4.0 * 0.5 / count.sqrt(), "{share}");
}
