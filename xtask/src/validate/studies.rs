//! The held-out scores of the network and the factorisation, by the recipes of their examples.

#[path = "../../../crates/models/examples/held_out/classifier.rs"]
mod classifier;
#[path = "../../../crates/models/examples/held_out/ratings.rs"]
mod ratings;
#[path = "../../../crates/models/examples/held_out/score.rs"]
mod score;

use std::path::Path;

use anyhow::{Result, ensure};

use super::Check;
use ratings::NOISE;

pub(super) fn checks() -> Vec<Check> {
    vec![
        Check::new("studies/digits".into(), |_, data| digits(data)),
        Check::new("studies/ratings".into(), |_, _| low_rank_ratings()),
    ]
}

fn digits(data: &Path) -> Result<String> {
    let (inputs, labels) = classifier::read(&data.join("tables/digits.csv"), true)?;
    let study = classifier::Study::new(inputs.view(), &labels)?;
    let sampled = study.sample(1)?;
    let report = format!(
        "accuracy {}, log-loss {}; {}",
        sampled.accuracy,
        sampled.log_loss,
        study.against_map(&sampled)?
    );
    ensure!(
        sampled.accuracy.estimate.value >= 0.96,
        "below 96%: {report}"
    );
    Ok(report)
}

fn low_rank_ratings() -> Result<String> {
    let study = ratings::Study::new(&ratings::simulate())?;
    let baseline = study.baseline()?.value;
    let rmse = study.sample(1)?.with_bias_from(&study.sample(2)?);
    let report = format!("RMSE {rmse}, for noise {NOISE} and {baseline:.4} from the mean");
    ensure!(
        baseline >= 1.5 * NOISE,
        "the mean predicts too well: {report}"
    );
    ensure!(
        rmse.estimate.value <= 1.15 * NOISE,
        "more than 15% above the noise: {report}"
    );
    Ok(report)
}
