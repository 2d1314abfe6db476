//! `nuts-rs-peer FOLDER POSTERIOR SEED` samples with the defaults of nuts-rs, and prints the draws
//! and the number of gradients as JSON.
#![forbid(unsafe_code)]

#[path = "../../src/validate/posteriordb/posteriors/mod.rs"]
mod posteriors;

use std::collections::HashMap;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use mc_core::{Draws, Gradient, Observer, Step, Stream};
use nuts_rs::{
    Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings,
};

use posteriors::Counted;

const CHAINS: u64 = 4;
const START_ATTEMPTS: usize = 100;

struct Density<'a> {
    target: &'a Counted<'a>,
    dimension: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("the log density is not finite")]
struct NotFinite;

impl LogpError for NotFinite {
    fn is_recoverable(&self) -> bool {
        true
    }
}

impl HasDims for Density<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".into(), self.dimension as u64)])
    }
}

impl CpuLogpFunc for Density<'_> {
    type LogpError = NotFinite;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.dimension
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, NotFinite> {
        let value = self.target.log_density_and_gradient(position, gradient);
        value.is_finite().then_some(value).ok_or(NotFinite)
    }

    fn expand_vector<R: nuts_rs::rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, name, seed] = &arguments[..] else {
        bail!("usage: nuts-rs-peer FOLDER POSTERIOR SEED");
    };
    let model = posteriors::load(Path::new(folder), name)?;
    let (target, dimension) = (&Counted::new(&model), model.parameters().dimension());
    let settings = DiagNutsSettings::default();
    let mut chains = Vec::new();
    for index in 0..CHAINS {
        let mut rng = Stream::new(seed.parse()?, index);
        let mut chain =
            settings.new_chain(index, CpuMath::new(Density { target, dimension }), &mut rng)?;
        let started = (0..START_ATTEMPTS).any(|_| {
            let start: Vec<f64> = (0..dimension).map(|_| 4.0 * rng.uniform() - 2.0).collect();
            chain.set_position(&start).is_ok()
        });
        ensure!(started, "chain {} found no start", index + 1);
        let mut recorder = model.recorder();
        for step in 0..settings.num_tune + settings.num_draws {
            let (position, _) = chain.draw()?;
            if step >= settings.num_tune {
                recorder.observe(&position, &Step::default());
            }
        }
        chains.push(recorder.values().to_owned());
    }
    let reply = (Draws::new(model.names(), chains)?, target.calls());
    Ok(serde_json::to_writer(
        BufWriter::new(std::io::stdout()),
        &reply,
    )?)
}
