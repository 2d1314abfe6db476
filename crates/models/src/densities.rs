//! Densities with gradients and known moments, to test samplers on.

use mc_core::{Gradient, LogDensity, StepError, with_scratch};
use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_DIMENSION: usize = 10_000_000;

/// A density whose means and variances are known exactly.
///
/// ```
/// use mc_core::{Settings, Start};
///
/// let target = models::TestDensity::gaussian([1.0, 20.0], 0.9)?;
/// let draws = mc_core::sample(&target, mcmc::nuts(), Start::dispersed(2), Settings::new(1))?;
/// assert!((draws.pooled("x[2]").unwrap().var(1.0) / target.variances()[1] - 1.0).abs() < 0.15);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestDensity {
    shape: Shape,
    means: Vec<f64>,
    variances: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Gaussian {
        sds: Vec<f64>,
        correlation: f64,
    },
    Banana {
        bend: f64,
    },
    Funnel,
    /// The log of each weight, with its centre.
    Mixture(Vec<(f64, Vec<f64>)>),
}

fn require(holds: bool, message: &str) -> Result<(), Error> {
    if holds {
        Ok(())
    } else {
        Err(StepError::Invalid(message.into()).into())
    }
}

impl TestDensity {
    fn centred(shape: Shape, variances: Vec<f64>) -> Self {
        Self {
            shape,
            means: vec![0.0; variances.len()],
            variances,
        }
    }

    /// A normal with mean 0 and the given `sds`, where xᵢ and xⱼ have correlation ρ^|i - j|.
    ///
    /// # Errors
    /// Unless there are sds, all positive, and |ρ| < 1.
    pub fn gaussian(sds: impl Into<Vec<f64>>, correlation: f64) -> Result<Self, Error> {
        let sds = sds.into();
        StepError::check_dimension(None, sds.len())?;
        sds.iter()
            .try_for_each(|&sd| StepError::check_positive("sd", sd))?;
        require(
            correlation.abs() < 1.0,
            "the correlation must be between -1 and 1",
        )?;
        let variances = sds.iter().map(|sd| sd * sd).collect();
        Ok(Self::centred(
            Shape::Gaussian { sds, correlation },
            variances,
        ))
    }

    /// x₁ ~ N(0, 1) and x₂ | x₁ ~ N(`bend` (x₁² - 1), 1).
    ///
    /// # Errors
    /// If `bend` is not finite.
    pub fn banana(bend: f64) -> Result<Self, Error> {
        require(bend.is_finite(), "the bend must be finite")?;
        Ok(Self::centred(
            Shape::Banana { bend },
            vec![1.0, 1.0 + 2.0 * bend * bend],
        ))
    }

    /// x₁ ~ N(0, 9), and each other coordinate is N(0, exp(x₁)). No one step size suits both its neck
    /// and its mouth.
    ///
    /// # Errors
    /// Unless `dimension` is from 2 to ten million.
    pub fn funnel(dimension: usize) -> Result<Self, Error> {
        require(
            (2..=MAX_DIMENSION).contains(&dimension),
            "a funnel needs from 2 to ten million coordinates",
        )?;
        let mut variances = vec![4.5_f64.exp(); dimension];
        variances[0] = 9.0;
        Ok(Self::centred(Shape::Funnel, variances))
    }

    /// Σ wₖ N(cₖ, I) / Σ wₖ, from pairs of a weight wₖ and a centre cₖ.
    ///
    /// # Errors
    /// Unless there are components, with positive weights and finite centres of one length.
    pub fn mixture(components: impl IntoIterator<Item = (f64, Vec<f64>)>) -> Result<Self, Error> {
        let mut components: Vec<_> = components.into_iter().collect();
        require(!components.is_empty(), "a mixture needs a component")?;
        let dimension = components[0].1.len();
        for (weight, centre) in &components {
            StepError::check_positive("weight", *weight)?;
            StepError::check_dimension(Some(dimension), centre.len())?;
            require(
                centre.iter().all(|c| c.is_finite()),
                "the centres must be finite",
            )?;
        }
        let total: f64 = components.iter().map(|(weight, _)| weight).sum();
        StepError::check_positive("sum of the weights", total)?;
        let average = |of: &dyn Fn(&[f64]) -> f64| {
            components
                .iter()
                .map(|(w, c)| w / total * of(c))
                .sum::<f64>()
        };
        let means: Vec<_> = (0..dimension).map(|j| average(&|c| c[j])).collect();
        let variances = (0..dimension)
            .map(|j| 1.0 + average(&|c| (c[j] - means[j]).powi(2)))
            .collect();
        components
            .iter_mut()
            .for_each(|(weight, _)| *weight = weight.ln());
        Ok(Self {
            shape: Shape::Mixture(components),
            means,
            variances,
        })
    }

    /// The exact mean of each coordinate.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The exact variance of each coordinate.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }
}

impl LogDensity for TestDensity {
    fn log_density(&self, x: &[f64]) -> f64 {
        with_scratch(x.len(), |unused| self.log_density_and_gradient(x, unused))
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.means.len())
    }
}

impl Gradient for TestDensity {
    /// NaN if `x` or `gradient` has the wrong length.
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        if x.len() != self.means.len() || gradient.len() != x.len() {
            return f64::NAN;
        }
        match &self.shape {
            Shape::Gaussian { sds, correlation } => gaussian(sds, *correlation, x, gradient),
            Shape::Banana { bend } => {
                let residual = x[1] - bend * (x[0] * x[0] - 1.0);
                gradient.copy_from_slice(&[x[0] * (2.0 * bend * residual - 1.0), -residual]);
                -0.5 * (x[0] * x[0] + residual * residual)
            }
            Shape::Funnel => {
                let (precision, half_count) = ((-x[0]).exp(), 0.5 * (x.len() - 1) as f64);
                let spread = 0.5 * precision * x[1..].iter().map(|x| x * x).sum::<f64>();
                gradient
                    .iter_mut()
                    .zip(x)
                    .for_each(|(slope, x)| *slope = -precision * x);
                gradient[0] = spread - half_count - x[0] / 9.0;
                -spread - half_count * x[0] - x[0] * x[0] / 18.0
            }
            Shape::Mixture(components) => mixture(components, x, gradient),
        }
    }
}

fn gaussian(sds: &[f64], correlation: f64, x: &[f64], gradient: &mut [f64]) -> f64 {
    let mut squares = (x[0] / sds[0]).powi(2);
    gradient[0] = -x[0] / sds[0] / sds[0];
    for j in 1..x.len() {
        let innovation = x[j] / sds[j] - correlation * x[j - 1] / sds[j - 1];
        let pull = innovation / (1.0 - correlation * correlation);
        squares += innovation * pull;
        gradient[j] = -pull / sds[j];
        gradient[j - 1] += correlation * pull / sds[j - 1];
    }
    -0.5 * squares
}

fn mixture(components: &[(f64, Vec<f64>)], x: &[f64], gradient: &mut [f64]) -> f64 {
    let term = |(log_weight, centre): &(f64, Vec<f64>)| {
        log_weight
            - 0.5
                * x.iter()
                    .zip(centre)
                    .map(|(x, c)| (x - c).powi(2))
                    .sum::<f64>()
    };
    let largest = components
        .iter()
        .map(term)
        .fold(f64::NEG_INFINITY, f64::max);
    let mut total = 0.0;
    gradient.fill(0.0);
    for component in components {
        let share = (term(component) - largest).exp();
        total += share;
        for ((slope, x), centre) in gradient.iter_mut().zip(x).zip(&component.1) {
            *slope += share * (centre - x);
        }
    }
    gradient.iter_mut().for_each(|slope| *slope /= total);
    largest + total.ln()
}
