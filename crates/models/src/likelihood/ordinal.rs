//! Regression for ordered classes.

use autodiff::laws::{self, Family};
use autodiff::special::softplus;
use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::{EachRow, Likelihood, LogNormal, lanewise};

/// Stands for the cuts at infinity, without making a slope NaN.
const FAR: f64 = 1e300;

/// P(y ≤ k) = logistic(cₖ - η), for classes k = 0, 1, ... and rising cuts cₖ.
///
/// The cut at `anchor` is 0, so the model needs an intercept, and the extra parameters are the logarithms of the gaps
/// between neighbouring cuts. A draw reports the slopes, and then every cut less the intercept.
#[derive(Clone, Copy, Debug)]
pub struct Ordinal {
    /// The number of classes, at least 2.
    pub classes: usize,
    /// The cut that the intercept stands for. The one that halves the rows is known best, and so tangles least with
    /// the gaps.
    pub anchor: usize,
    /// The prior of each gap.
    pub gap: LogNormal,
}

impl Ordinal {
    /// The most classes: those of a scale from 0 to 100.
    pub const MOST_CLASSES: usize = 101;

    /// Turns the gaps in all but the first of `cuts` into the cuts.
    fn add_up(&self, cuts: &mut [f64]) {
        cuts[..=self.anchor].rotate_left(1);
        cuts[self.anchor] = 0.0;
        (0..self.anchor)
            .rev()
            .for_each(|k| cuts[k] = cuts[k + 1] - cuts[k]);
        (self.anchor + 1..cuts.len()).for_each(|k| cuts[k] += cuts[k - 1]);
    }

    /// The slope by each extra, from that by each cut and the `counts` of the classes.
    fn add_by_gaps(&self, gaps: &[f64], by_cuts: &[f64], counts: &[f64], by_extras: &mut [f64]) {
        let mut add = |k: usize, outward: f64| {
            by_extras[k] += gaps[k] * (outward - counts[k + 1] / gaps[k].exp_m1());
        };
        let (mut below, mut above) = (0.0, 0.0);
        for (k, by_cut) in by_cuts[..self.anchor].iter().enumerate() {
            below -= by_cut;
            add(k, below);
        }
        for k in (self.anchor..gaps.len()).rev() {
            above += by_cuts[k + 1];
            add(k, above);
        }
    }
}

impl Likelihood for Ordinal {
    lanewise::from_each!();

    fn extras(&self) -> usize {
        self.classes.saturating_sub(2)
    }

    fn add_extras_prior(&self, extras: &[f64], gradient: &mut [f64]) -> f64 {
        let pairs = extras.iter().zip(gradient);
        pairs.map(|(&gap, slope)| self.gap.add(gap, slope)).sum()
    }

    fn start(&self, extras: &mut [f64]) {
        extras.fill(self.gap.log_median);
    }

    fn report_all(&self, parameters: &mut [f64]) {
        let (intercept, slopes) = (parameters[0], parameters.len() - self.extras() - 1);
        parameters[..=slopes].rotate_left(1);
        let cuts = &mut parameters[slopes..];
        cuts[1..].iter_mut().for_each(|gap| *gap = gap.exp());
        self.add_up(cuts);
        cuts.iter_mut().for_each(|cut| *cut -= intercept);
    }

    fn unreport_all(&self, parameters: &mut [f64]) {
        let slopes = parameters.len() - self.extras() - 1;
        let cuts = &mut parameters[slopes..];
        let intercept = -cuts[self.anchor];
        for k in (1..cuts.len()).rev() {
            // A gap may have been lost in rounding.
            cuts[k] = (cuts[k] - cuts[k - 1]).max(f64::MIN_POSITIVE).ln();
        }
        cuts[0] = intercept;
        parameters[..=slopes].rotate_right(1);
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        let known = response.fract() == 0.0 && (0.0..self.classes as f64).contains(&response);
        let sound = self.anchor + 1 < self.classes && self.classes <= Self::MOST_CLASSES;
        (known && sound)
            .then_some(())
            .ok_or("the number of one of at most 101 classes, counted from 0")
    }

    /// A row adds -ln of σ(a) - σ(b) = σ(a) σ(-b) (1 - e^(b - a)), in which no digits cancel.
    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        let (classes, width) = (self.classes, Lanes::<S>::WIDTH);
        let mut scratch = [0.0; 5 * (Self::MOST_CLASSES + 1)];
        let mut parts = scratch.chunks_exact_mut(classes + 1);
        let [gaps, edges, by_edges, shared, counts] =
            std::array::from_fn(|_| parts.next().expect("the classes are within their limit"));
        for (k, log_gap) in rows.extras.iter().enumerate() {
            gaps[k] = log_gap.exp();
            edges[k + 2] = gaps[k];
            shared[k + 1] = -(-(-gaps[k]).exp_m1()).ln();
        }
        self.add_up(&mut edges[1..classes]);
        (edges[0], edges[classes]) = (-FAR, FAR);
        for first in (0..rows.etas.len()).step_by(width) {
            let class = |k: usize| (rows.responses[first + k] as usize).min(classes - 1);
            let [mut lower, mut upper, mut own] = [[0.0; 8]; 3];
            for k in 0..width {
                (lower[k], upper[k], own[k]) =
                    (edges[class(k)], edges[class(k) + 1], shared[class(k)]);
            }
            let eta = Lanes::load(simd, &rows.etas[first..]);
            let weight = Lanes::load(simd, &rows.weights[first..]);
            let ([too_low, _], [by_lower, _]) = softplus(Lanes::load(simd, &lower) - eta);
            let ([too_high, _], [by_upper, _]) = softplus(eta - Lanes::load(simd, &upper));
            ((too_low + too_high + Lanes::load(simd, &own)) * weight)
                .store(&mut rows.values[first..]);
            ((by_upper - by_lower) * weight).store(&mut rows.etas[first..]);
            (by_lower * weight).store(&mut lower);
            (by_upper * weight).store(&mut upper);
            for k in 0..width {
                by_edges[class(k)] += lower[k];
                by_edges[class(k) + 1] -= upper[k];
                counts[class(k)] += rows.weights[first + k];
            }
        }
        self.add_by_gaps(&gaps[..classes - 2], &by_edges[1..], counts, rows.by_extras);
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        let mut cuts = Vec::from_iter(at.iter().map(|gap| gap.exp()));
        self.add_up(&mut cuts);
        let latent = laws::Logistic::draw([0.0, at[0], 1.0], rng);
        cuts.partition_point(|&cut| cut < latent) as f64
    }
}
