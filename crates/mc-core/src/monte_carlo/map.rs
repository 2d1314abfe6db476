//! The VEGAS change of variables: each axis is cut into bins of equal probability.

use serde::Serialize;

/// A map of the unit cube onto itself, linear within each bin of each axis.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Map {
    pub(super) bins: usize,
    /// The start and the width of each bin, axis after axis.
    cuts: Vec<[f64; 2]>,
}

impl Map {
    pub(super) fn identity(dimension: usize, bins: usize) -> Self {
        let width = (bins as f64).recip();
        Self {
            bins,
            cuts: (0..dimension * bins)
                .map(|k| [(k % bins) as f64 * width, width])
                .collect(),
        }
    }

    /// The bin of `u`, and how far through it `u` lies.
    #[inline(always)]
    pub(super) fn locate(&self, u: f64) -> (usize, f64) {
        let position = u * self.bins as i32 as f64;
        let bin = (position as i32).min(self.bins as i32 - 1);
        (bin as usize, position - f64::from(bin))
    }

    /// Moves `point`, and returns the Jacobian.
    #[inline(always)]
    pub(super) fn apply(&self, point: &mut [f64]) -> f64 {
        let (mut jacobian, bins) = (1.0, self.bins as i32 as f64);
        for (axis, u) in point.iter_mut().enumerate() {
            let (bin, share) = self.locate(*u);
            let [start, width] = self.cuts[axis * self.bins + bin];
            let x = start + share * width;
            *u = if x < 1.0 { x } else { 1.0 - f64::EPSILON / 2.0 };
            jacobian *= width * bins;
        }
        jacobian
    }

    /// Cuts the axes anew from each bin's sum of squared weights, whose root is the probability that minimises
    /// the variance. A share `even` of the probability is spread evenly, so that no region is given up.
    pub(super) fn refine(&mut self, squares: &[f64], even: f64) {
        let bins = self.bins;
        let reach = 1 + bins / 256;
        for (cuts, squares) in self
            .cuts
            .chunks_exact_mut(bins)
            .zip(squares.chunks_exact(bins))
        {
            let smoothed = |bin: usize| {
                // The window stays centred, or the outermost bins would never shrink.
                let reach = reach.min(bin).min(bins - 1 - bin);
                (squares[bin - reach..=bin + reach].iter().sum::<f64>() / (2 * reach + 1) as f64)
                    .sqrt()
            };
            let mut masses: Vec<f64> = (0..bins).map(smoothed).collect();
            let total: f64 = masses.iter().sum();
            if !total.is_normal() {
                continue;
            }
            for (mass, [_, width]) in masses.iter_mut().zip(&*cuts) {
                *mass = (1.0 - even) * *mass / total + even * width;
            }
            let (old, mut bin, mut before, mut start) = (cuts.to_vec(), 0, 0.0, 0.0);
            for (k, cut) in cuts.iter_mut().enumerate() {
                let wanted = (k + 1) as f64 / bins as f64;
                while bin + 1 < bins && before + masses[bin] < wanted {
                    (before, bin) = (before + masses[bin], bin + 1);
                }
                let end = if k + 1 == bins {
                    1.0
                } else {
                    (old[bin][0] + old[bin][1] * (wanted - before) / masses[bin])
                        .max(start)
                        .min(1.0)
                };
                (*cut, start) = ([start, end - start], end);
            }
        }
    }
}
