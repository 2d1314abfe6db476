//! Eigenvalues, and the stationary law as an eigenvector.
//!
//! P is block triangular in its classes, so each class is solved alone. The work is done on P - I, with the
//! diagonal summed from the other entries, so that rates below the round-off of 1 still count.

use std::f64::consts::TAU;

use mc_core::Stream;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::eigen::{self, Complex};
use crate::solve::Places;
use crate::solve::wide::Wide;
use crate::{Class, Error, Stationary, TransitionMatrix};

/// The most states, not counting those that are a class by themselves: a few seconds' work.
const MAX_STATES: usize = 1500;
/// Noise a little above round-off, which must move the gap by less than `GAP_TOLERANCE` of itself.
const NOISE: f64 = 4e-15;
pub(crate) const GAP_TOLERANCE: f64 = 1e-3;
/// The largest sum of errors that an eigenvector may have.
const VECTOR_TOLERANCE: f64 = 1e-9;

/// The eigenvalues of a transition matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spectrum {
    /// Real and imaginary parts, by falling modulus. The first is 1.
    pub eigenvalues: Vec<(f64, f64)>,
    /// The modulus of the second: the factor by which the distance to the limit shrinks at each late step.
    /// It is exactly 1 for a periodic chain or one with several recurrent classes, and 0 for one state.
    pub second_modulus: f64,
    /// 1 - `second_modulus`, which keeps its digits even where that rounds to 1.
    pub gap: f64,
}

/// An eigenvalue, 1 less its modulus, and how far round-off may have moved that.
struct Mode {
    value: Complex,
    gap: f64,
    doubt: f64,
}

/// 1 - |1 + shift|, without cancellation for a small shift.
pub(crate) fn gap_of(shift: Complex) -> f64 {
    -(2.0 * shift.re + shift.norm_sqr()) / (1.0 + (shift + 1.0).norm())
}

/// Removes the eigenvalues of P - I that the class's period puts on the unit circle.
fn without_roots(mut shifts: Vec<Complex>, roots: &[Complex]) -> Vec<Complex> {
    for root in roots {
        let distance = |place: &usize| (shifts[*place] - (root - 1.0)).norm();
        if let Some(place) = (0..shifts.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            shifts.swap_remove(place);
        }
    }
    shifts
}

impl TransitionMatrix {
    /// The eigenvalues and the spectral gap. Those of a reversible class are right to round-off. In any other
    /// class, only the gap is checked: it must survive a perturbation of the matrix.
    ///
    /// ```
    /// let weather = markov::TransitionMatrix::new(ndarray::array![[0.9, 0.1], [0.5, 0.5]])?;
    /// assert!((weather.spectrum()?.second_modulus - 0.4).abs() < 1e-14);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::TooLarge`] if more than 1500 states share a class with others, and
    /// [`Error::IllConditioned`] if round-off leaves the gap with fewer than three digits.
    pub fn spectrum(&self) -> Result<Spectrum, Error> {
        let (failed, mut modes) = (Error::IllConditioned("the spectrum"), Vec::new());
        for class in self.small_classes()? {
            modes.extend(self.modes(&class).ok_or(failed.clone())?);
        }
        modes.sort_by(|a, b| {
            a.gap
                .total_cmp(&b.gap)
                .then(b.value.re.total_cmp(&a.value.re))
                .then(b.value.im.total_cmp(&a.value.im))
        });
        let gap = modes.get(1).map_or(1.0, |mode| mode.gap);
        let exact = modes
            .iter()
            .filter(|mode| mode.gap == 0.0 && mode.doubt == 0.0)
            .count()
            > 1;
        if !exact
            && !modes
                .iter()
                .skip(1)
                .all(|mode| mode.gap - mode.doubt > gap * (1.0 - GAP_TOLERANCE))
        {
            return Err(failed);
        }
        Ok(Spectrum {
            eigenvalues: modes
                .iter()
                .map(|mode| (mode.value.re, mode.value.im))
                .collect(),
            second_modulus: 1.0 - gap,
            gap,
        })
    }

    /// The stationary laws as left eigenvectors for the eigenvalue 1. Each is checked against
    /// [`stationary`](Self::stationary), which is faster and keeps the digits of small probabilities.
    ///
    /// # Errors
    /// [`Error::TooLarge`] as for [`spectrum`](Self::spectrum), and [`Error::IllConditioned`] if
    /// the errors of a law add up to more than 1e-9.
    pub fn stationary_by_eigenvector(&self) -> Result<Vec<Stationary>, Error> {
        self.small_classes()?;
        let by_eigenvector = |law: Stationary| {
            let probabilities = null_vector(&self.generator(&law.states).0)?;
            let errors = probabilities
                .iter()
                .zip(&law.probabilities)
                .map(|(a, b)| (a - b).abs());
            let error = errors.sum::<f64>() + law.states.len() as f64 * f64::EPSILON;
            (error <= VECTOR_TOLERANCE).then_some(Stationary {
                probabilities,
                error_bound: Some(error),
                ..law
            })
        };
        let laws: Option<_> = self.stationary()?.into_iter().map(by_eigenvector).collect();
        laws.ok_or(Error::IllConditioned("the eigenvector"))
    }

    pub(crate) fn small_classes(&self) -> Result<Vec<Class>, Error> {
        let classes = self.classes();
        let shared = classes
            .iter()
            .map(|class| class.states.len())
            .filter(|&size| size > 1);
        Error::check_size("an eigenproblem", shared.sum(), MAX_STATES)?;
        Ok(classes)
    }

    /// P - I on `states`, divided by the largest probability of leaving a state; and that probability.
    fn generator(&self, states: &[usize]) -> (Array2<f64>, f64) {
        let block = Array2::from_shape_fn((states.len(), states.len()), |(i, j)| {
            let moves = self.row(states[i]).filter(|&(to, _)| to != states[i]);
            if i == j {
                -moves.map(|(_, value)| value).sum::<f64>()
            } else {
                self.probability(states[i], states[j])
            }
        });
        let scale = block
            .diag()
            .fold(f64::MIN_POSITIVE, |most, value| most.max(-value));
        (block / scale, scale)
    }

    fn modes(&self, class: &Class) -> Option<Vec<Mode>> {
        let period = class.period.filter(|_| class.recurrent).unwrap_or(0);
        let roots: Vec<Complex> = (0..period)
            .map(|k| {
                if 2 * k == period {
                    Complex::from(-1.0)
                } else {
                    Complex::cis(TAU * k as f64 / period as f64)
                }
            })
            .collect();
        let (shifts, doubt) = if period == class.states.len() {
            (Vec::new(), 0.0)
        } else {
            self.shifts(class, &roots, gap_of)?
        };
        let inside = shifts.into_iter().map(|shift| Mode {
            value: shift + 1.0,
            gap: gap_of(shift).clamp(f64::MIN_POSITIVE, 1.0),
            doubt,
        });
        Some(
            roots
                .into_iter()
                .map(|value| Mode {
                    value,
                    gap: 0.0,
                    doubt: 0.0,
                })
                .chain(inside)
                .collect(),
        )
    }

    /// The class's eigenvalues of P - I but for `roots`, and the doubt in the least of their gaps, as `gap_of` measures them.
    pub(crate) fn shifts(
        &self,
        class: &Class,
        roots: &[Complex],
        gap_of: fn(Complex) -> f64,
    ) -> Option<(Vec<Complex>, f64)> {
        let (mut block, scale) = self.generator(&class.states);
        if class.states.len() == 1 {
            return Some((vec![Complex::from(block[[0, 0]] * scale)], 0.0));
        }
        // Drift makes eigenvalues extremely sensitive. Weighting the states by the root of their law keeps the
        // eigenvalues and removes the drift; for a reversible class, it makes the matrix symmetric.
        if self.balances_within(&class.states) {
            let symmetric = Array2::from_shape_fn(block.dim(), |(i, j)| {
                if i == j {
                    block[[i, i]]
                } else {
                    block[[i, j]].sqrt() * block[[j, i]].sqrt()
                }
            });
            let shifts = eigen::symmetric_values(&symmetric)?
                .into_iter()
                .map(|shift| Complex::from(shift * scale));
            return Some((without_roots(shifts.collect(), roots), NOISE * scale));
        }
        if class.recurrent {
            let (visits, _) = self.visits(&class.states, &mut Places::new(self)).ok()?;
            for ((i, j), value) in block.indexed_iter_mut().filter(|(_, value)| **value > 0.0) {
                *value = value.sqrt() * (Wide::new(*value) * visits[i] / visits[j]).value().sqrt();
            }
        }
        let solve = |block: &Array2<f64>| {
            let shifts = eigen::values(block)?.into_iter().map(|shift| shift * scale);
            Some(without_roots(shifts.collect(), roots))
        };
        let least_gap = |shifts: &[Complex]| shifts.iter().copied().map(gap_of).fold(1.0, f64::min);
        let (shifts, mut rng) = (solve(&block)?, Stream::new(0, 0));
        let shaken = solve(&block.mapv(|value| value + NOISE * rng.normal()))?;
        let doubt = (least_gap(&shifts) - least_gap(&shaken)).abs() + NOISE * scale;
        shifts
            .iter()
            .all(|shift| shift.is_finite())
            .then_some((shifts, doubt))
    }
}

/// The probability vector that `generator` takes to zero.
fn null_vector(generator: &Array2<f64>) -> Option<Vec<f64>> {
    if generator.len() == 1 {
        return Some(vec![1.0]);
    }
    let (values, vectors) = eigen::left_pairs(generator)?;
    let place = (0..values.len()).min_by(|&a, &b| values[a].norm().total_cmp(&values[b].norm()))?;
    let sum = vectors.column(place).sum();
    Some(
        vectors
            .column(place)
            .iter()
            .map(|value| (value / sum).re.max(0.0))
            .collect(),
    )
}
