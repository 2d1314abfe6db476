//! Slice sampling (Neal, 2003) of one number, and of a covariance one coordinate at a time.

use mc_core::{Stream, with_scratch};

use super::spread::{Shape, Spread};

/// A bracket is this many mean jumps wide. It then holds most of the slice, and shrinks to it in about three tries.
const JUMPS: f64 = 10.0;
/// The share of the width that each jump in warm-up decides.
const LEARNING: f64 = 0.1;
/// Every coordinate is a logarithm, so no bracket need be wider.
const WIDEST: f64 = 16.0;
/// One bracket in this many is as many times wider, so that a long tail or another mode is within reach.
const BOLD: usize = 12;
/// The most widths by which warm-up extends a bracket.
const STEPS_OUT: usize = 8;
/// Beyond this coordinate a correlation is ±1 to within rounding, and Σ cannot be taken to the centre and back. Such
/// states are entered and left by the plain coordinates alone.
const SINGULAR: f64 = 20.0;
/// A bracket that has shrunk this often is a point.
const SHRINKINGS: usize = 200;

/// A chain's random numbers, and whether it may still tune itself.
pub(super) struct Dice<'a> {
    pub(super) rng: &'a mut Stream,
    pub(super) is_tuning: bool,
}

impl Dice<'_> {
    /// Moves `x`, where the potential is `value`. Returns the new point and its potential, which was the last to be
    /// evaluated.
    pub(super) fn slice(
        &mut self,
        (x, value): (f64, f64),
        width: &mut f64,
        potential: &mut dyn FnMut(f64) -> f64,
    ) -> (f64, f64) {
        let height = value + self.rng.exponential();
        let reach = if self.rng.below(BOLD) == 0 {
            WIDEST.min(*width * BOLD as f64)
        } else {
            *width
        };
        let mut low = x - reach * self.rng.uniform();
        let mut high = low + reach;
        if self.is_tuning {
            let downward = self.rng.below(STEPS_OUT + 1);
            for (end, step, count) in [
                (&mut low, -reach, downward),
                (&mut high, reach, STEPS_OUT - downward),
            ] {
                for _ in 0..count {
                    let is_inside = potential(*end) < height;
                    if !is_inside {
                        break;
                    }
                    *end += step;
                }
            }
        }
        for _ in 0..SHRINKINGS {
            let next = low + (high - low) * self.rng.uniform();
            let found = potential(next);
            if found < height {
                if self.is_tuning {
                    *width += LEARNING * ((JUMPS * (next - x).abs()).min(WIDEST) - *width);
                }
                return (next, found);
            }
            *(if next < x { &mut low } else { &mut high }) = next;
        }
        (x, potential(x))
    }

    /// Moves `spread` under its prior and a `likelihood`, which is `value` there and is last evaluated at the new
    /// point. Returns its value at that. There are two `widths` for each coordinate.
    ///
    /// Where a slope's predictor lies far from 0, the data know the intercept's sd at its centre and the prior knows
    /// it at 0. Each is a narrow ridge in the other's coordinates, so the two take turns at random.
    pub(super) fn slice_spread(
        &mut self,
        shape: &Shape,
        (spread, mut value): (&mut Spread, f64),
        widths: &mut [f64],
        likelihood: &mut dyn FnMut(&Spread) -> f64,
    ) -> f64 {
        let size = spread.coordinates.len();
        let is_sound = |coordinates: &[f64]| {
            coordinates[shape.terms..]
                .iter()
                .all(|y| y.abs() < SINGULAR)
        };
        let mut is_centred = shape.uncentred.is_some() && self.rng.below(2) == 0;
        with_scratch(size + spread.lower.len(), |scratch| {
            let (own, root) = scratch.split_at_mut(size);
            own.copy_from_slice(&spread.coordinates);
            if is_centred {
                root.copy_from_slice(&spread.lower);
                shape.centre(root, 1.0);
                shape.coordinates_of(root, own);
                is_centred = is_sound(own) && is_sound(&spread.coordinates);
            }
            if !is_centred {
                own.copy_from_slice(&spread.coordinates);
            }
            let prior = |own: &[f64], plain: &[f64]| {
                shape.potential(plain)
                    + if is_centred {
                        shape.log_jacobian(plain) - shape.log_jacobian(own)
                    } else {
                        0.0
                    }
            };
            let mut whole = value + prior(own, &spread.coordinates);
            for (place, width) in widths[usize::from(is_centred) * size..][..size]
                .iter_mut()
                .enumerate()
            {
                let from = (own[place], whole);
                (_, whole) = self.slice(from, width, &mut |x| {
                    own[place] = x;
                    if is_centred {
                        shape.lower_of(own, root);
                        shape.centre(root, -1.0);
                        shape.coordinates_of(root, &mut spread.coordinates);
                        if !(is_sound(own) && is_sound(&spread.coordinates)) {
                            return f64::INFINITY;
                        }
                    } else {
                        spread.coordinates[place] = x;
                    }
                    shape.update(spread);
                    value = likelihood(spread);
                    value + prior(own, &spread.coordinates)
                });
            }
        });
        value
    }
}
