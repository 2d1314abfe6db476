//! Effective draws for each gradient: our NUTS and nuts-rs, each with its defaults.

use std::path::Path;

use anyhow::{Result, ensure};
use mc_core::{Draws, Run, Settings};

use super::harness::Comparison;
use crate::process;
use crate::validate::posteriordb::posteriors::{self, Counted};
use crate::validate::posteriordb::{Agreement, NAMES, SEED};

const PEER: &str =
    "run --quiet --locked --manifest-path xtask/nuts-rs/Cargo.toml --target-dir target/nuts-rs --";

/// The geometric mean of the least bulk ESS a gradient, over the posteriors in `folder`.
pub(super) fn nuts(folder: &Path) -> Result<Comparison> {
    let folder = &folder.canonicalize()?;
    let (mut rates, mut missed) = (Vec::new(), Vec::new());
    for name in NAMES {
        let (ours, our_rate) = score(ours(folder, name)?, folder, name)?;
        missed.extend((!ours.is_close()).then_some(name));
        let reply = process::output(
            process::cargo(PEER)
                .arg(folder)
                .args([name, &SEED.to_string()]),
        )?;
        // The efficiency of a wrong answer means nothing, and would flatter the other side.
        match score(serde_json::from_str(&reply)?, folder, name) {
            Ok((peer, peer_rate)) if peer.is_close() => {
                eprintln!(
                    "{name}: {our_rate:.4} against {peer_rate:.4}; ours {ours}; nuts-rs {peer}"
                );
                rates.push([our_rate, peer_rate]);
            }
            Ok((peer, _)) => eprintln!("{name} is left out, since nuts-rs is {peer}"),
            Err(cause) => eprintln!("{name} is left out, since for nuts-rs {cause}"),
        }
    }
    ensure!(
        missed.is_empty(),
        "our draws miss the reference: {}",
        missed.join(", ")
    );
    ensure!(!rates.is_empty(), "nuts-rs matched no reference");
    let mean = |side: usize| {
        (rates.iter().map(|pair| pair[side].ln()).sum::<f64>() / rates.len() as f64).exp()
    };
    Ok(Comparison::EssPerGradient {
        ours: mean(0),
        peer: mean(1),
    })
}

fn score((draws, gradients): (Draws, u64), folder: &Path, name: &str) -> Result<(Agreement, f64)> {
    let agreement = Agreement::of(&draws, folder, name)?;
    let rate = agreement.ess / gradients as f64;
    Ok((agreement, rate))
}

fn ours(folder: &Path, name: &str) -> Result<(Draws, u64)> {
    let model = posteriors::load(folder, name)?;
    let counted = Counted::new(&model);
    let start = mcmc::dispersed(&counted, model.parameters().dimension());
    let mut run = Run::new(
        &counted,
        mcmc::nuts(),
        start,
        model.recorder(),
        Settings::new(SEED),
    )?;
    run.finish()?;
    Ok((run.into_draws()?, counted.calls()))
}
