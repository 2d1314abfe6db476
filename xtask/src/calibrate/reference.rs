//! The posterior that a fit is judged by, and how far the fit is from it.

use anyhow::{Context, Result, anyhow};
use diagnostics::Trace;
use inference::Subject;
use langevin::Posterior;
use mc_core::rand_distr::{ChiSquared, Distribution};
use mc_core::{Draws, LogDensity, Stream};
use mcmc::linalg::Cholesky;
use ndarray::{Array1, Array2, Axis, aview1};
use regression::{Fit, FitOptions, Regression, Sampler};

use crate::accuracy::{STANDARD_ERRORS, TOLERANCE};

/// Tails this heavy cover those of a regression's posterior, and cost little in twenty dimensions.
const FREEDOM: f64 = 12.0;
/// The proposal is fitted to this many weighted draws at a time: twice, or until a third of them count.
const MOST_FITTINGS: usize = 10;
const PILOT: usize = 1500;
/// Importance sampling that needs more draws than this for each effective one is left for NUTS.
const MOST_WASTE: f64 = 12.0;

/// NUTS's draws from random numbers of its own, and a remark if its verdict has problems.
pub(super) fn by_nuts(model: &Regression, number: u64, ess: f64) -> Result<(Draws, String)> {
    let fit = model.fit(&FitOptions {
        sampler: Sampler::Nuts,
        ess,
        ..FitOptions::new(!number)
    })?;
    let remark = if fit.summary.verdict.ok {
        String::new()
    } else {
        format!(" | NUTS has {}", verdict(&fit))
    };
    Ok((fit.draws, remark))
}

pub(super) fn verdict(fit: &Fit) -> String {
    let kinds: Vec<_> = fit
        .summary
        .verdict
        .problems
        .iter()
        .map(|problem| format!("{:?}", problem.kind))
        .collect();
    if kinds.is_empty() {
        "clean".into()
    } else {
        kinds.join(", ")
    }
}

/// Draws by importance sampling on all rows, which shares nothing with any of the samplers and is several times
/// cheaper than NUTS on a tall table. Where that does not work, NUTS's.
pub(super) fn by_weights(model: &Regression, number: u64, ess: f64) -> Result<(Draws, String)> {
    let Some(laplace) = model.mode() else {
        return by_nuts(model, number, ess);
    };
    let (potential, mut rng) = (model.potential(), Stream::new(!number, 0));
    let mut proposal = (
        aview1(&laplace.mode).to_owned(),
        laplace.metric.factor(laplace.mode.len()),
    );
    let chi = ChiSquared::new(FREEDOM)?;
    let mut draw = |(centre, root): &(Array1<f64>, Array2<f64>)| {
        let stretch = (FREEDOM / chi.sample(&mut rng)).sqrt();
        let white = Array1::from_shape_simple_fn(centre.len(), || stretch * rng.normal());
        let theta = root.dot(&white) + centre;
        let log_proposal =
            -0.5 * (FREEDOM + centre.len() as f64) * (white.dot(&white) / FREEDOM).ln_1p();
        (
            Posterior(potential).log_density(&theta.to_vec()) - log_proposal,
            theta,
        )
    };
    for fitting in 0..MOST_FITTINGS {
        let sample: Vec<_> = (0..PILOT).map(|_| draw(&proposal)).collect();
        let weights = normalised(&sample);
        let points = Array2::from_shape_fn((PILOT, laplace.mode.len()), |(i, j)| sample[i].1[j]);
        let centre = weights.dot(&points);
        let spread = (points - &centre) * weights.sqrt().insert_axis(Axis(1));
        let Some(factor) = Cholesky::new(spread.t().dot(&spread).view()) else {
            break;
        };
        proposal = (centre, factor.lower().clone());
        if fitting > 0 && 3.0 / weights.dot(&weights) > PILOT as f64 {
            break;
        }
    }
    let mut sample = Vec::new();
    let weights = loop {
        sample.extend((0..PILOT).map(|_| draw(&proposal)));
        let weights = normalised(&sample);
        let effective = weights.dot(&weights).recip();
        if effective >= ess {
            break weights;
        }
        if sample.len() as f64 > MOST_WASTE * effective.max(0.2 * ess) {
            return by_nuts(model, number, ess);
        }
    };
    // Repeats stay side by side, so the errors of a chain's figures hold for these too.
    let (names, mut due) = (potential.names(), 0.5);
    let (mut resampled, mut row) = (Array2::zeros((0, names.len())), vec![0.0; names.len()]);
    for ((_, theta), weight) in sample.iter().zip(&weights) {
        potential.record(&theta.to_vec(), &mut row);
        due += weight * sample.len() as f64;
        while due >= 1.0 {
            resampled.push_row(aview1(&row))?;
            due -= 1.0;
        }
    }
    Ok((Draws::new(names, vec![resampled])?, String::new()))
}

fn normalised(sample: &[(f64, Array1<f64>)]) -> Array1<f64> {
    let top = sample
        .iter()
        .map(|draw| draw.0)
        .fold(f64::NEG_INFINITY, f64::max);
    let weights: Array1<f64> = sample.iter().map(|draw| (draw.0 - top).exp()).collect();
    &weights / weights.sum()
}

/// The largest errors over the parameters, in the reference's sds.
#[derive(Clone, Copy, Default)]
pub(super) struct Errors {
    pub(super) mean: f64,
    pub(super) sd: f64,
    quantile: f64,
    /// The largest of any kind, less what Monte Carlo error could explain, in tolerances.
    pub(super) tolerances: f64,
}

/// The mean, the sd and the 5% and 95% points of `name`, each with its Monte Carlo error.
fn figures(draws: &Draws, name: &str) -> Result<[(f64, f64); 4]> {
    let chains = draws
        .parameter(name)
        .context("the reference lacks a parameter")?;
    // The dispersion may have no moments to speak of, but its logarithm has.
    let chains: Vec<_> = chains
        .iter()
        .map(|chain| {
            if name == "dispersion" {
                chain.ln()
            } else {
                chain.to_owned()
            }
        })
        .collect();
    let views: Vec<_> = chains.iter().map(|chain| chain.view()).collect();
    let of_trace = || {
        let trace = Trace::new(&views)?;
        let point = |share| Ok((trace.quantile(share)?, trace.mcse_quantile(share)?));
        Ok([
            (trace.mean(), trace.mcse_mean()?),
            (trace.sd()?, trace.mcse_sd()?),
            point(0.05)?,
            point(0.95)?,
        ])
    };
    of_trace().map_err(|note: diagnostics::Note| anyhow!("{name} has no figures: {note}"))
}

impl Errors {
    pub(super) fn between(ours: &Draws, reference: &Draws) -> Result<Self> {
        let mut errors = Self::default();
        for name in ours.names() {
            let (ours, theirs) = (figures(ours, name)?, figures(reference, name)?);
            for (k, (own, true_one)) in ours.into_iter().zip(theirs).enumerate() {
                let (gap, noise) = (
                    (own.0 - true_one.0).abs() / theirs[1].0,
                    own.1.hypot(true_one.1) / theirs[1].0,
                );
                let worst = match k {
                    0 => &mut errors.mean,
                    1 => &mut errors.sd,
                    _ => &mut errors.quantile,
                };
                *worst = worst.max(gap);
                errors.tolerances = errors
                    .tolerances
                    .max((gap - STANDARD_ERRORS * noise) / TOLERANCE);
            }
        }
        Ok(errors)
    }
}

impl std::fmt::Display for Errors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            mean,
            sd,
            quantile,
            tolerances,
        } = self;
        write!(
            f,
            "mean {mean:.2} sd, sd {:.0}%, 5% and 95% points {quantile:.2} sd; {tolerances:.1} tolerances beyond noise",
            100.0 * sd
        )
    }
}
