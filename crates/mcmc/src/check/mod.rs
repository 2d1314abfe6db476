//! Compares a gradient with finite differences of its log density.

mod potential;

use mc_core::Gradient;
use serde::{Deserialize, Serialize};

pub use potential::check_potential;

/// The relative disagreement allowed beyond the error of the differences.
const TOLERANCE: f64 = 1e-5;
/// Each step is this many times the last. With a power of two, rounding errors would repeat.
const GROWTH: f64 = 3.0;
const MOST_STEPS: usize = 130;

/// A coordinate in which a gradient disagrees with its log density.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// Counted from 0.
    pub index: usize,
    /// The parameter's name, or `x[1]`, `x[2]`, ...
    pub name: String,
    /// What the gradient says.
    pub given: f64,
    /// What finite differences say.
    pub expected: f64,
}

/// Why a gradient did not pass its check.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GradientError {
    /// The gradient is wrong in these coordinates.
    #[error("the gradient is wrong: {}", describe(.0))]
    Wrong(Vec<Mismatch>),
    /// There is nothing to compare with.
    #[error("the log density is not finite around the point; check inside its support")]
    NotFinite,
    /// The point is empty, or has another length than the target.
    #[error(transparent)]
    Point(#[from] mc_core::StepError),
}

fn describe(mismatches: &[Mismatch]) -> String {
    const SHOWN: usize = 5;
    let line = |Mismatch {
                    name,
                    given,
                    expected,
                    ..
                }: &Mismatch| {
        format!("for {name} it is {given:.6e}, but differences give {expected:.6e}")
    };
    let mut lines: Vec<_> = mismatches.iter().take(SHOWN).map(line).collect();
    if mismatches.len() > SHOWN {
        lines.push(format!("and {} more", mismatches.len() - SHOWN));
    }
    lines.join("; ")
}

impl GradientError {
    pub(crate) fn named(mut self, names: &[String]) -> Self {
        if let Self::Wrong(mismatches) = &mut self {
            for mismatch in mismatches {
                mismatch.name.clone_from(&names[mismatch.index]);
            }
        }
        self
    }
}

/// Checks the gradient of `target` at `point` against central differences.
///
/// Each coordinate finds its own step, so scales may differ by many powers of ten. It passes within
/// a relative 1e-5 plus ten times the estimated error of the differences. Avoid special points: at
/// a mode, a gradient of the wrong sign is right too.
///
/// ```
/// let target = mc_core::with_gradient(|x, gradient| {
///     gradient.copy_from_slice(&[-2.0 * x[0], -x[1]]);
///     -x[0] * x[0] - x[1] * x[1]
/// });
/// let error = mcmc::check_gradient(&target, &[0.3, 0.7]).unwrap_err();
/// assert!(error.to_string().contains("x[2]"));
/// ```
///
/// # Errors
/// If the gradient is wrong, the point has the wrong length, or the density is not finite there.
pub fn check_gradient<T: Gradient + ?Sized>(
    target: &T,
    point: &[f64],
) -> Result<(), GradientError> {
    mc_core::StepError::check_dimension(target.dimension(), point.len())?;
    // NaN exposes a coordinate that the target never writes.
    let mut gradient = vec![f64::NAN; point.len()];
    if !target
        .log_density_and_gradient(point, &mut gradient)
        .is_finite()
    {
        return Err(GradientError::NotFinite);
    }
    let (mut moved, mut mismatches) = (point.to_vec(), Vec::new());
    for (index, &given) in gradient.iter().enumerate() {
        let along = |x| {
            moved[index] = x;
            target.log_density(&moved)
        };
        let (expected, error) = slope(along, point[index]).ok_or(GradientError::NotFinite)?;
        moved[index] = point[index];
        if given.is_nan() || (given - expected).abs() > TOLERANCE * expected.abs() + 10.0 * error {
            let name = format!("x[{}]", index + 1);
            mismatches.push(Mismatch {
                index,
                name,
                given,
                expected,
            });
        }
    }
    if mismatches.is_empty() {
        Ok(())
    } else {
        Err(GradientError::Wrong(mismatches))
    }
}

/// The derivative of `f` at `x`, and its error.
///
/// Steps grow from tiny until three in a row agree, or `f` changes by more than a log density does
/// across its bulk. Steps that shrank from large could agree on a slope that ignores local terms.
fn slope(mut f: impl FnMut(f64) -> f64, x: f64) -> Option<(f64, f64)> {
    let centre = f(x);
    let mut step = (1e-14 * x.abs()).max(1e-30);
    let (mut recent, mut best) = ([f64::NAN; 3], None::<(f64, f64)>);
    for _ in 0..MOST_STEPS {
        let (left, right) = (x - step, x + step);
        let (below, above) = (f(left), f(right));
        if !(above - below).is_finite() {
            break;
        }
        recent = [recent[1], recent[2], (above - below) / (right - left)];
        let rounding = 8.0 * f64::EPSILON * (1.0 + centre.abs()) * GROWTH / step;
        let change = (above - centre).abs().max((below - centre).abs());
        // A huge term elsewhere forces steps beyond the bulk, where two straight tails can agree on any slope.
        let bend = if change > 100.0 {
            (above + below - 2.0 * centre).abs() / step
        } else {
            0.0
        };
        let error = (recent[0] - recent[1]).abs() + (recent[1] - recent[2]).abs() + rounding + bend;
        if error.is_finite() && best.is_none_or(|(_, least)| error < least) {
            best = Some((recent[1], error));
        }
        let settled = error < 0.01 * TOLERANCE * recent[1].abs();
        if settled || best.is_some() && change > 1.0 + 1e-6 * centre.abs() {
            break;
        }
        step *= GROWTH;
    }
    best
}
