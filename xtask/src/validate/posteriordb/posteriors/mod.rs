//! Eighteen posteriors of posteriordb. The nuts-rs package includes this module too, so it uses
//! nothing else of xtask.

mod nonlinear;
mod regression;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use mc_core::{Gradient, LogDensity};
use mcmc::Model;
use regression::Coefficients::{Beta, InterceptAndVector, Line};
use regression::Prior::{Flat, Normal, Student};

pub(crate) type Posterior = Model<'static, dyn Gradient + Sync>;

/// The posterior called `name`, with its data read from `folder`.
pub(crate) fn load(folder: &Path, name: &str) -> Result<Box<Posterior>> {
    let folder = folder.join(name);
    let linear = |coefficients, sigma| regression::model(&folder, coefficients, sigma);
    let data = || {
        let path = folder.join("data.json");
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    };
    let flat = Beta {
        intercept: true,
        prior: Flat,
    };
    let (wide, cauchy) = (Normal(0.0, 10.0), Student(1.0, 0.0, 2.5));
    match name {
        "arK-arK" => linear(InterceptAndVector(("alpha", wide), ("beta", wide)), cauchy),
        "diamonds-diamonds" => linear(
            InterceptAndVector(
                ("Intercept", Student(3.0, 8.0, 10.0)),
                ("b", Normal(0.0, 1.0)),
            ),
            Student(3.0, 0.0, 10.0),
        ),
        "earnings-earn_height"
        | "earnings-logearn_interaction"
        | "mesquite-logmesquite"
        | "nes2000-nes" => linear(flat, Flat),
        "kidiq-kidscore_interaction" | "kidiq-kidscore_momiq" => linear(flat, cauchy),
        "kilpisjarvi_mod-kilpisjarvi" => linear(
            Line(Normal(9.312_903_225_806_45, 100.0), Normal(0.0, 1.0 / 30.0)),
            Flat,
        ),
        "sblrc-blr" | "sblri-blr" => linear(
            Beta {
                intercept: false,
                prior: wide,
            },
            wide,
        ),
        "arma-arma11" => nonlinear::arma(data()?),
        "eight_schools-eight_schools_noncentered" => nonlinear::eight_schools(data()?),
        "garch-garch11" => nonlinear::garch(data()?),
        "gp_pois_regr-gp_pois_regr" => nonlinear::poisson_process(data()?),
        "gp_pois_regr-gp_regr" => nonlinear::gaussian_process(data()?),
        "hmm_example-hmm_example" => nonlinear::hidden_markov(data()?),
        "low_dim_gauss_mix-low_dim_gauss_mix" => nonlinear::mixture(data()?),
        _ => bail!("there is no posterior called {name}"),
    }
}

/// Counts every evaluation that a sampler asks for, whatever the sampler itself reports.
pub(crate) struct Counted<'a> {
    posterior: &'a Posterior,
    calls: AtomicU64,
}

impl<'a> Counted<'a> {
    pub(crate) fn new(posterior: &'a Posterior) -> Self {
        Self {
            posterior,
            calls: AtomicU64::new(0),
        }
    }

    pub(crate) fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }
}

impl LogDensity for Counted<'_> {
    fn log_density(&self, x: &[f64]) -> f64 {
        self.calls.fetch_add(1, Ordering::Relaxed);
        self.posterior.log_density(x)
    }
}

impl Gradient for Counted<'_> {
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        self.calls.fetch_add(1, Ordering::Relaxed);
        self.posterior.log_density_and_gradient(x, gradient)
    }
}
