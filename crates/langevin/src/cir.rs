//! Gamma and simplex parameters by the stochastic Cox-Ingersoll-Ross process.
//!
//! dθ = (a - θ) dt + √(2θ) dW leaves Gamma(a, 1) invariant, and its transitions are known exactly: over a time h,
//! θ becomes (1 - e⁻ʰ) / 2 times a noncentral χ² with 2a degrees of freedom and noncentrality 2θ / (eʰ - 1). So
//! there is no discretisation error, even against the boundary, where a Langevin step fails. Only a is estimated
//! from a minibatch. That leaves the mean exact, and adds tanh(h/2) Var(â) to the variance.

use mc_core::rand::RngExt;
use mc_core::rand_distr::{Gamma, Poisson};
use mc_core::{Bias, Kernel, Moments, Recorder, RunFacts, Step, StepError, Stream};
use serde::{Deserialize, Serialize};

/// Independent parameters θⱼ ~ Gamma(aⱼ, 1) whose shapes are a prior shape plus a count from each row. Divided by
/// their sum, they are Dirichlet(a); divided by a rate, any gamma.
#[derive(Clone, Debug)]
pub struct GammaCounts<F> {
    prior: Vec<f64>,
    rows: usize,
    add_row: F,
    simplex: bool,
}

impl<F: Fn(usize, f64, &mut [f64]) + Sync> GammaCounts<F> {
    /// Gamma parameters. `add_row(row, weight, shapes)` adds the row's counts, times the weight, to the shapes.
    pub fn gamma(prior: Vec<f64>, rows: usize, add_row: F) -> Self {
        Self {
            prior,
            rows,
            add_row,
            simplex: false,
        }
    }

    /// The same, reported as probabilities: a Dirichlet posterior with concentrations `prior`.
    pub fn dirichlet(prior: Vec<f64>, rows: usize, add_row: F) -> Self {
        Self {
            simplex: true,
            ..Self::gamma(prior, rows, add_row)
        }
    }

    /// Records the gamma parameters, or the probabilities, as `x[1]`, `x[2]`, ...
    pub fn recorder(&self) -> Recorder<'static> {
        let simplex = self.simplex;
        Recorder::derived(
            mc_core::Draws::default_names(self.prior.len()),
            move |theta: &[f64], row| {
                let total = if simplex { theta.iter().sum() } else { 1.0 };
                row.iter_mut()
                    .zip(theta)
                    .for_each(|(out, theta)| *out = theta / total);
            },
        )
    }
}

/// The kernel for [`GammaCounts`]. It reports the excess spread that its minibatches cause.
///
/// ```
/// use langevin::{CoxIngersollRoss, GammaCounts};
/// use mc_core::{Run, Settings, Start};
///
/// // 1000 rows fall in the first two of three categories.
/// let model = GammaCounts::dirichlet(vec![0.1; 3], 1000, |row, weight, shapes| shapes[row % 2] += weight);
/// let kernel = CoxIngersollRoss::new(0.02, 100);
/// let mut run = Run::new(&model, kernel, Start::at([1.0; 3]), model.recorder(), Settings::new(1).thin(50))?;
/// run.finish()?;
/// assert!((run.into_draws()?.pooled("x[3]").unwrap().mean().unwrap() - 1e-4).abs() < 4e-5);
/// # Ok::<(), mc_core::RunError>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoxIngersollRoss {
    step_size: f64,
    batch_size: usize,
    /// The excess in any sd that the verdict allows. The default is 0.1.
    pub tolerance: f64,
    simplex: bool,
    shapes: Vec<f64>,
    /// For each parameter, the moments of its estimated shape and of the sum of the others.
    seen: Vec<[Moments; 2]>,
    totals: Moments,
}

impl CoxIngersollRoss {
    /// Steps of time h, of which about 1 / h make an independent draw, on batches of `batch_size` of the N rows.
    /// Sds come out too wide by about h N / (4 `batch_size`). A batch of all rows is exact.
    pub fn new(step_size: f64, batch_size: usize) -> Self {
        Self {
            step_size,
            batch_size,
            tolerance: 0.1,
            simplex: false,
            shapes: Vec::new(),
            seen: Vec::new(),
            totals: Moments::new(),
        }
    }
}

impl<F: Fn(usize, f64, &mut [f64])> Kernel<GammaCounts<F>> for CoxIngersollRoss {
    type State = [f64];

    fn start(&mut self, target: &GammaCounts<F>, theta: &[f64]) -> Result<(), StepError> {
        StepError::check_positive("step size", self.step_size)?;
        StepError::check_positive("batch size", self.batch_size as f64)?;
        StepError::check_dimension(Some(target.prior.len()), theta.len())?;
        target
            .prior
            .iter()
            .try_for_each(|&shape| StepError::check_positive("prior shape", shape))?;
        if !theta.iter().all(|theta| *theta >= 0.0 && theta.is_finite()) {
            return Err(StepError::BadStart {
                what: "log density",
                value: f64::NEG_INFINITY,
            });
        }
        self.simplex = target.simplex;
        self.shapes.resize(theta.len(), 0.0);
        self.seen.resize(theta.len(), [Moments::new(); 2]);
        Ok(())
    }

    fn step(
        &mut self,
        target: &GammaCounts<F>,
        theta: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        let (all, size) = (target.rows, self.batch_size.min(target.rows));
        self.shapes.copy_from_slice(&target.prior);
        for index in 0..size {
            (target.add_row)(
                if size == all { index } else { rng.below(all) },
                all as f64 / size as f64,
                &mut self.shapes,
            );
        }
        let total: f64 = self.shapes.iter().sum();
        self.totals.push(total);
        let (renewed, odds) = (-(-self.step_size).exp_m1(), self.step_size.exp_m1().recip());
        for ((theta, &shape), seen) in theta.iter_mut().zip(&self.shapes).zip(&mut self.seen) {
            StepError::check_positive("shape of a gamma parameter", shape)?;
            seen[0].push(shape);
            seen[1].push(total - shape);
            // A noncentral χ² is a gamma whose shape has a Poisson count added.
            let failed = |cause: &dyn std::fmt::Display| {
                StepError::Invalid(format!(
                    "step size {} cannot be taken: {cause}",
                    self.step_size
                ))
            };
            let count = if *theta * odds > 0.0 {
                rng.sample(Poisson::new(*theta * odds).map_err(|cause| failed(&cause))?)
            } else {
                0.0
            };
            *theta =
                rng.sample(Gamma::new(shape + count, renewed).map_err(|cause| failed(&cause))?);
        }
        Ok(Step {
            step_size: self.step_size,
            acceptance: 1.0,
            accepted: true,
            rows: size as u64,
            ..Step::default()
        })
    }

    fn describe(&self, facts: &mut RunFacts) {
        let mean = |seen: &Moments, last: f64| seen.mean().map_or(last, |mean| mean.value);
        let means: Vec<f64> = self
            .seen
            .iter()
            .zip(&self.shapes)
            .map(|(seen, &last)| mean(&seen[0], last))
            .collect();
        let (total, zeros) = (means.iter().sum::<f64>(), vec![0.0; means.len()]);
        let mut bias = Bias {
            mean: zeros.clone(),
            mean_error: zeros,
            tolerance: self.tolerance,
            chains: 1,
            ..Bias::default()
        };
        for ([own, others], shape) in self.seen.iter().zip(means) {
            let [Ok(own), Ok(others), Ok(all)] = [own, others, &self.totals].map(Moments::variance)
            else {
                return;
            };
            // A probability p moves with θ - p Σθ, so the noise in the other shapes counts too.
            let p = if self.simplex && shape < total {
                shape / total
            } else {
                0.0
            };
            let noise =
                ((1.0 - p) * own.value + p * others.value - p * (1.0 - p) * all.value).max(0.0);
            let error = (1.0 - p) * own.standard_error + p * others.standard_error;
            let gain = (0.5 * self.step_size).tanh() / (shape * (1.0 - p));
            let ratio = (1.0 + gain * noise).sqrt();
            bias.sd.push(ratio - 1.0);
            bias.sd_error.push(0.5 * gain * error / ratio);
        }
        crate::unadjusted::shadow::add_bias(facts, bias);
    }
}
