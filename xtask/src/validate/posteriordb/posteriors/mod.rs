//! Eighteen posteriors of posteriordb. The nuts-rs package includes this module too, so it uses
//! nothing else of xtask.

mod nonlinear;
mod regression;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use mc_core::{Gradient, LogDensity};
use mcmc::Model;
use mcmc::laws::{
    flat, flat_positive, half_cauchy, half_normal, half_student_t, normal, student_t,
};
use regression::Design;

pub(crate) type Posterior = Model<'static, dyn Gradient + Sync>;

/// The posterior called `name`, with its data read from `folder`.
pub(crate) fn load(folder: &Path, name: &str) -> Result<Box<Posterior>> {
    let folder = folder.join(name);
    let design = || Design::read(&folder);
    let data = || {
        let path = folder.join("data.json");
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    };
    let wide = normal(0.0, 10.0);
    match name {
        "arK-arK" => design()?.model(Some(("alpha", wide)), ("beta", wide), half_cauchy(2.5)),
        "diamonds-diamonds" => design()?.model(
            Some(("Intercept", student_t(3.0, 8.0, 10.0))),
            ("b", normal(0.0, 1.0)),
            half_student_t(3.0, 10.0),
        ),
        "earnings-earn_height"
        | "earnings-logearn_interaction"
        | "mesquite-logmesquite"
        | "nes2000-nes" => design()?.with_ones().plain(flat(), flat_positive()),
        "kidiq-kidscore_interaction" | "kidiq-kidscore_momiq" => {
            design()?.with_ones().plain(flat(), half_cauchy(2.5))
        }
        "kilpisjarvi_mod-kilpisjarvi" => design()?.model(
            Some(("alpha", normal(9.312_903_225_806_45, 100.0))),
            ("beta", normal(0.0, 1.0 / 30.0)),
            flat_positive(),
        ),
        "sblrc-blr" | "sblri-blr" => design()?.plain(wide, half_normal(10.0)),
        "arma-arma11" => nonlinear::arma(data()?),
        "eight_schools-eight_schools_noncentered" => nonlinear::eight_schools(data()?),
        "garch-garch11" => nonlinear::garch(data()?),
        "gp_pois_regr-gp_pois_regr" => nonlinear::poisson_process(data()?),
        "gp_pois_regr-gp_regr" => nonlinear::gaussian_process(data()?),
        "hmm_example-hmm_example" => nonlinear::hidden_markov(data()?),
        "low_dim_gauss_mix-low_dim_gauss_mix" => nonlinear::two_normals(data()?),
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
