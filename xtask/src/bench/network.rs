//! The cost of an SGLD step for a 784-100-10 network.

use anyhow::{Result, ensure};
use langevin::{Batch, Potential};
use mc_core::{Fold, Run, Settings, Start, Stream};
use models::{Design, Network};
use ndarray::{Array1, Array2, aview1};
use ndarray_npy::write_npy;
use serde::Deserialize;
use serde_json::json;

use super::harness::{Comparison, data_file, fastest, peer};

const ROWS: usize = 60_000;
const INPUTS: usize = 784;
const HIDDEN: usize = 100;
const CLASSES: usize = 10;
const BATCH: usize = 600;
const STEPS: u64 = 200;
const STEP_SIZE: f64 = 1e-6;

#[derive(Deserialize)]
struct Timed {
    seconds: f64,
    /// At the start, from the first batch of rows.
    gradient: Vec<f64>,
    /// How far the chain went.
    distance: f64,
}

pub(super) fn sgld() -> Result<Comparison> {
    let mut rng = Stream::new(2021, 0);
    let inputs = Array2::from_shape_simple_fn((ROWS, INPUTS), || rng.normal());
    let labels: Vec<_> = (0..ROWS).map(|_| rng.below(CLASSES)).collect();
    let network = Network::new(Design::new(inputs.view())?, labels.clone(), HIDDEN, 1.0)?;
    let start = network.start(&mut rng);
    let folder = data_file("network")?;
    std::fs::create_dir_all(&folder)?;
    write_npy(folder.join("inputs.npy"), &inputs)?;
    write_npy(
        folder.join("labels.npy"),
        &Array1::from_iter(labels.iter().map(|&label| label as i32)),
    )?;
    write_npy(folder.join("start.npy"), &aview1(&start))?;
    drop(inputs);

    let (seconds, end) = fastest(|| {
        let kernel = langevin::sgld(STEP_SIZE, BATCH).without_bias_estimate();
        let last = Fold::new(start.clone(), |last: &mut Vec<f64>, theta: &[f64]| {
            last.copy_from_slice(theta)
        });
        let settings = Settings::new(1).chains(1).warmup(0).draws(1).thin(STEPS);
        let mut run = Run::new(&network, kernel, Start::at(&start[..]), last, settings)?;
        run.finish()?;
        Ok(run.into_observers().remove(0).value)
    })?;
    let arguments = json!({"folder": folder, "hidden": HIDDEN, "classes": CLASSES, "batch": BATCH, "step_size": STEP_SIZE, "steps": STEPS});
    let theirs: Timed = peer("network", "sgld", arguments)?;

    let (rows, mut gradient) = (Vec::from_iter(0..BATCH), vec![0.0; start.len()]);
    network.add_prior(&start, &mut gradient);
    network.add_batch(
        &start,
        Batch {
            rows: &rows,
            weights: &[(ROWS / BATCH) as f64; BATCH],
        },
        &mut gradient,
    );
    let between = |a: &[f64], b: &[f64]| (&aview1(a) - &aview1(b)).pow2().sum().sqrt();
    let gap = between(&gradient, &theirs.gradient) / aview1(&gradient).pow2().sum().sqrt();
    ensure!(
        gap < 1e-10,
        "the gradients differ by {gap:.1e} of their length"
    );
    let ratio = between(&end, &start) / theirs.distance;
    ensure!(
        (ratio - 1.0).abs() < 0.05,
        "our chain went {ratio:.2} times as far as the peer's"
    );
    Ok(Comparison::Seconds {
        ours: seconds / STEPS as f64,
        peer: theirs.seconds / STEPS as f64,
    })
}
