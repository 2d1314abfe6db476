//! Stopping and resuming a fit changes nothing.

use regression::{
    Error, Family, FitOptions, Order, Regression, Sampler, Snapshot, Spec, Status, Supervisor,
};

/// Stops after every round, and counts the rounds.
#[derive(Default)]
struct Stopper {
    checkpoint: Option<Vec<u8>>,
    rounds: usize,
}

impl Supervisor for Stopper {
    fn after_round(&mut self, _: Status) -> Order {
        self.rounds += 1;
        Order::SaveAndStop
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<(), inference::Error> {
        self.checkpoint = Some(snapshot.checkpoint);
        Ok(())
    }

    fn checkpoint(&self) -> Option<&[u8]> {
        self.checkpoint.as_deref()
    }
}

fn model(seed: u64) -> Regression {
    Regression::new(
        regression::simulate_table(300, 2, seed).unwrap().0,
        &Spec::new(Family::Logistic, "y"),
    )
    .unwrap()
}

#[test]
fn every_sampler_resumes_after_every_round_and_repeats_none() {
    use Sampler::*;
    let (model, other) = (model(1), model(2));
    for sampler in [Auto, Subsampled, Mala, Rwm, Sg, Sgld, Sghmc, Sgnht] {
        let (options, mut stopper, mut rounds) = (
            FitOptions {
                sampler,
                ..FitOptions::new(1)
            },
            Stopper::default(),
            0,
        );
        let whole = model
            .fit_supervised(&options, &mut |_: Status| rounds += 1, None)
            .unwrap();
        let resumed = loop {
            match model.fit_supervised(&options, &mut stopper, None) {
                Err(Error::Fit(inference::Error::Interrupted)) => {}
                outcome => break outcome.unwrap(),
            }
        };
        assert!(
            resumed.draws == whole.draws && resumed.notes == whole.notes,
            "{sampler:?}"
        );
        assert_eq!(
            (resumed.rows_visited, stopper.rounds),
            (whole.rows_visited, rounds)
        );
        assert!(matches!(
            other.fit_supervised(&options, &mut stopper, None),
            Err(Error::Fit(inference::Error::Checkpoint(_)))
        ));
        assert!(matches!(
            model.fit_supervised(&FitOptions::new(2), &mut stopper, None),
            Err(Error::Fit(inference::Error::Checkpoint(_)))
        ));
    }
}
