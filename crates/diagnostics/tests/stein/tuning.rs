//! Successive halving over the step size of unadjusted Langevin chains on a normal target.

use diagnostics::stein::{self, Error, Halving, Scale};
use mc_core::{Draws, Stream};
use ndarray::Array2;

/// With step h on N(0, sd²), its variance is sd² / (1 - h/4), and it diverges beyond h = 4.
struct Chain {
    step: f64,
    sd: f64,
    x: [f64; 3],
    rng: Stream,
}

impl Chain {
    fn new(step: f64, sd: f64, seed: u64) -> Self {
        Self {
            step,
            sd,
            x: [sd; 3],
            rng: Stream::new(seed, step.to_bits()),
        }
    }

    fn advance(&mut self, steps: u64) -> Result<Array2<f64>, String> {
        Ok(Array2::from_shape_fn((steps as usize, 3), |(_, j)| {
            self.x[j] +=
                -0.5 * self.step * self.x[j] + self.sd * self.step.sqrt() * self.rng.normal();
            self.x[j]
        }))
    }
}

const STEPS: [f64; 8] = [1e-4, 1e-3, 0.01, 0.1, 0.3, 2.0, 3.0, 8.0];

#[test]
fn halving_picks_a_step_of_small_bias_in_any_units_where_ess_picks_a_long_one() {
    for (seed, sd) in (0..6).zip([1.0, 1e-4, 1e5].into_iter().cycle()) {
        let target = mc_core::with_gradient(|x, gradient| {
            gradient
                .iter_mut()
                .zip(x)
                .for_each(|(slope, x)| *slope = -x / (sd * sd));
            x.iter().map(|x| -0.5 * (x / sd).powi(2)).sum()
        });
        let mut chains = STEPS.map(|step| Chain::new(step, sd, seed));
        let tuned = Halving::new(2000)
            .run(&mut chains, Chain::advance, |x| stein::scores(&target, x))
            .unwrap();
        assert!([0.1, 0.3].contains(&STEPS[tuned.best]), "{tuned:?}");
        assert!(
            tuned
                .scale
                .iter()
                .all(|length| (0.5..1.5).contains(&(length / sd)))
        );
        assert!(tuned.candidates[7].failure.is_some());
        let entered = |round| {
            tuned
                .candidates
                .iter()
                .filter(|record| record.ksd.len() > round)
                .count()
        };
        assert_eq!([0, 1, 2, 3].map(entered), [7, 4, 2, 0]);

        let ess = |chain: &mut Chain| {
            let draws =
                Draws::new(Draws::default_names(3), vec![chain.advance(4000).unwrap()]).unwrap();
            diagnostics::summarize(&draws).parameters[0]
                .ess_bulk
                .unwrap()
        };
        // The step of 2 is 41% too wide.
        assert!(ess(&mut chains[5]) > 3.0 * ess(&mut chains[tuned.best]));
    }
}

#[test]
fn a_beaten_candidate_returns_when_the_leaders_fail() {
    let mut chains = [3.5, 0.2, 2.0, 0.3].map(|step| Chain::new(step, 1.0, 1));
    let advance = |chain: &mut Chain, steps| {
        if steps > 1000 && chain.step < 1.0 {
            Err("broke".into())
        } else {
            chain.advance(steps)
        }
    };
    let halving = Halving {
        scale: Scale::Raw,
        ..Halving::new(1000)
    };
    let tuned = halving.run(&mut chains, advance, |x| -&x).unwrap();
    assert_eq!((tuned.best, tuned.scale), (2, vec![1.0; 3]));
    assert_eq!(tuned.candidates[1].failure.as_deref(), Some("broke"));
}

#[test]
fn there_is_no_winner_without_a_sound_candidate() {
    let run = |steps: &[f64], budget| {
        let mut chains: Vec<_> = steps.iter().map(|&step| Chain::new(step, 1.0, 1)).collect();
        Halving::new(budget).run(&mut chains, Chain::advance, |x| -&x)
    };
    assert_eq!(run(&[], 10), Err(Error::NothingToTune));
    assert_eq!(run(&[0.1], 0), Err(Error::NothingToTune));
    assert!(matches!(
        run(&[8.0, 9.0], 2000),
        Err(Error::AllFailed { .. })
    ));
}
