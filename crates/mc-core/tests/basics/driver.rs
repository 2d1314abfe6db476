use mc_core::{
    Kernel, Recorder, Run, RunError, Settings, Start, Step, StepError, Stream, Warmup, sample,
};
use serde::{Deserialize, Serialize};

/// Counts steps, steps of tuning and ends of warm-up, and fails at the step that the target names.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Counter(f64, f64);

impl Kernel<f64> for Counter {
    type State = [f64];

    fn step(&mut self, limit: &f64, x: &mut [f64], _: &mut Stream) -> Result<Step, StepError> {
        x.copy_from_slice(&[x[0] + 1.0, self.0, self.1]);
        StepError::check_positive("distance to the limit", limit - x[0])?;
        Ok(Step::default())
    }

    fn warm_up(
        &mut self,
        limit: &f64,
        x: &mut [f64],
        rng: &mut Stream,
        _: Warmup,
    ) -> Result<Step, StepError> {
        self.0 += 1.0;
        self.step(limit, x, rng)
    }

    fn end_warm_up(&mut self) {
        self.1 += 1.0;
    }
}

fn run(limit: &f64, round: u64) -> Run<'_, f64, Counter, Recorder<'static>> {
    let settings = Settings::new(1).warmup(10).draws(3).thin(4).round(round);
    let recorder = Recorder::named(["steps", "tuned", "ended"]);
    Run::new(
        limit,
        Counter::default(),
        Start::at([0.0; 3]),
        recorder,
        settings,
    )
    .unwrap()
}

#[test]
fn thinning_and_tuning_ignore_the_round() {
    for round in 1..25 {
        let mut run = run(&1e9, round);
        assert!(run.until(|_| false).unwrap().done);
        let exact = ndarray::array![[14.0, 10.0, 1.0], [18.0, 10.0, 1.0], [22.0, 10.0, 1.0]];
        assert_eq!(run.into_draws().unwrap().chains(), vec![exact; 4]);
    }
}

#[test]
fn an_early_stop_keeps_the_draws_so_far() {
    let mut run = run(&1e9, 4);
    assert!(!run.until(|run| run.progress().draws == 2).unwrap().done);
    assert_eq!(run.into_draws().unwrap().draws_per_chain(), 2);
}

#[test]
fn zero_draws_are_refused() {
    let outcome = sample(
        &1e9,
        Counter::default(),
        Start::at([0.0; 3]),
        Settings::new(1).draws(0),
    );
    assert_eq!(outcome.unwrap_err().to_string(), "draws must be at least 1");
}

#[test]
fn a_failed_run_cannot_be_resumed() {
    let mut failed = run(&16.0, 100);
    assert!(failed.finish().is_err());
    assert_eq!(
        run(&16.0, 100).restore(failed.checkpoint()),
        Err(RunError::FailedCheckpoint)
    );
}
