//! The draws of one quantity, and every estimate and diagnostic of Vehtari et al. (2021) on them.

use std::sync::{Arc, OnceLock};

use mc_core::simd::inner_product;
use mc_core::special::beta_cdf;
use ndarray::ArrayView1;

use crate::Note;
use crate::ranks::{NormalScores, Order};
use crate::split::{Ess, Halves, MIN_DRAWS, mean};

/// Draws that span no more than this share of their size differ by rounding alone.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// One quantity's draws from one or more chains, sorted once for all that is asked of them.
///
/// The definitions are those of R's `posterior` package. R-hat and ESS split each chain in two, so
/// one chain is enough, and chains may differ in length: every figure uses the whole of each.
/// Nothing depends on scale or origin. Each method's error is the [`Note`] that says why the figure
/// is undefined. These are the bare formulas; [`summarize`](crate::summarize) also judges whether
/// the tails support a mean and an sd.
///
/// ```
/// use diagnostics::Trace;
/// use ndarray::Array1;
///
/// let mut rng = mc_core::Stream::new(1, 0);
/// let chain = Array1::from_shape_fn(4000, |_| rng.normal());
/// let trace = Trace::new(&[chain.view()])?;
/// assert!((trace.quantile(0.975)? - 1.96).abs() < 4.0 * trace.mcse_quantile(0.975)?);
/// assert!(trace.rhat()? < 1.01 && trace.ess_bulk()? > 3000.0);
/// # Ok::<(), diagnostics::Note>(())
/// ```
#[derive(Debug)]
pub struct Trace {
    /// The half-chains end to end, then the middle draw of each chain of odd length.
    values: Vec<f64>,
    /// (value - mean) / unit, in the same order.
    deviations: Vec<f64>,
    /// A power of two near the values' size. Dividing by it is exact, and keeps fourth powers in range.
    unit: f64,
    mean: f64,
    order: Order,
    /// The length of each half-chain.
    lengths: Vec<usize>,
    /// The values that lie in halves.
    split: usize,
    scores: Arc<OnceLock<NormalScores>>,
}

/// A series whose mixing is judged.
#[derive(Clone, Copy)]
pub(crate) enum Series {
    Values,
    /// (x - mean)².
    Squares,
    /// The normal scores of the ranks.
    Ranks,
    /// Those of |x - median|.
    FoldedRanks,
    /// Whether x is at most the quantile of this probability.
    Below(f64),
}

impl Trace {
    /// Takes each chain's draws, as [`Draws::parameter`](crate::Draws::parameter) gives them.
    ///
    /// # Errors
    /// If there is no draw, or one is not finite.
    pub fn new(chains: &[ArrayView1<'_, f64>]) -> Result<Self, Note> {
        let copies: Vec<Vec<f64>> = chains.iter().map(|chain| chain.to_vec()).collect();
        Self::sharing(
            &copies.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            Arc::default(),
        )
    }

    /// Traces of one shape can share their table of normal scores.
    pub(crate) fn sharing<'a>(
        chains: &[&'a [f64]],
        scores: Arc<OnceLock<NormalScores>>,
    ) -> Result<Self, Note> {
        let parts = |chain: &&'a [f64]| {
            let (first, rest) = chain.split_at(chain.len() / 2);
            let (middle, second) = rest.split_at(chain.len() % 2);
            ([first, second], middle)
        };
        let halves = || chains.iter().flat_map(|chain| parts(chain).0);
        let middles = chains.iter().map(|chain| parts(chain).1);
        let values = halves().chain(middles).collect::<Vec<_>>().concat();
        let lengths: Vec<usize> = halves().map(<[f64]>::len).collect();
        if values.is_empty() {
            return Err(Note::TooShort);
        }
        if !values.iter().fold(true, |all, x| all & x.is_finite()) {
            return Err(Note::NonFinite);
        }
        let order = Order::new(&values);
        let largest = order.quantile(0.0).abs().max(order.quantile(1.0).abs());
        let unit = libm::scalbn(1.0, libm::ilogb(largest).clamp(-1022, 1022));
        // Going by way of the median keeps the digits of draws far from the origin.
        let (scale, median) = (unit.recip(), order.quantile(0.5) / unit);
        let mut deviations: Vec<f64> = values.iter().map(|x| x * scale - median).collect();
        let offset = mean(&deviations);
        deviations.iter_mut().for_each(|x| *x -= offset);
        let mean = (median + offset) * unit;
        let split = lengths.iter().sum();
        Ok(Self {
            values,
            deviations,
            unit,
            mean,
            order,
            lengths,
            split,
            scores,
        })
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The standard deviation, with divisor S - 1 for S draws.
    pub fn sd(&self) -> Result<f64, Note> {
        if self.values.len() < 2 {
            return Err(Note::TooShort);
        }
        let variance =
            inner_product(&self.deviations, &self.deviations) / (self.values.len() - 1) as f64;
        Some(variance.sqrt() * self.unit)
            .filter(|sd| sd.is_finite())
            .ok_or(Note::NonFinite)
    }

    /// The quantile, by linear interpolation (R's type 7).
    pub fn quantile(&self, probability: f64) -> Result<f64, Note> {
        check(probability).map(|()| self.order.quantile(probability))
    }

    /// 1.4826 × the median of |x - median|, which is the sd for normal draws.
    pub fn mad(&self) -> Result<f64, Note> {
        let median = self.order.quantile(0.5);
        let distances: Vec<f64> = self.values.iter().map(|x| (x - median).abs()).collect();
        Some(1.4826 * Order::new(&distances).quantile(0.5))
            .filter(|mad| mad.is_finite())
            .ok_or(Note::NonFinite)
    }

    /// The highest-density interval: the shortest that holds more than `mass` of the draws. For a
    /// law with several modes it may span the gaps between them.
    pub fn hdi(&self, mass: f64) -> Result<(f64, f64), Note> {
        check(mass)?;
        let count = self.values.len();
        let span = ((mass * count as f64) as usize).min(count - 1);
        let intervals =
            (0..count - span).map(|low| (self.order.value(low), self.order.value(low + span)));
        intervals
            .min_by(|a, b| (a.1 - a.0).total_cmp(&(b.1 - b.0)))
            .ok_or(Note::TooShort)
    }

    /// The larger of [`rhat_bulk`](Self::rhat_bulk) and [`rhat_folded`](Self::rhat_folded).
    pub fn rhat(&self) -> Result<f64, Note> {
        self.rhat_bulk().map(|bulk| self.with_folded(bulk))
    }

    pub(crate) fn with_folded(&self, bulk: f64) -> f64 {
        // Two equally common values fold to a constant, which says nothing against the bulk R-hat.
        self.rhat_folded().map_or(bulk, |folded| bulk.max(folded))
    }

    /// Split R-hat, √(var⁺ / W), of the rank-normalised draws: it sees chains that differ in place.
    pub fn rhat_bulk(&self) -> Result<f64, Note> {
        self.halves(Series::Ranks)?.rhat()
    }

    /// The same for |x - median|: it sees chains that differ in spread.
    pub fn rhat_folded(&self) -> Result<f64, Note> {
        self.halves(Series::FoldedRanks)?.rhat()
    }

    /// Split R-hat of the draws as they are. It needs a finite variance.
    pub fn rhat_classic(&self) -> Result<f64, Note> {
        self.halves(Series::Values)?.rhat()
    }

    /// The effective sample size S / τ of the rank-normalised draws, where τ sums their
    /// autocorrelations over Geyer's initial monotone sequence. Like every ESS here, it is at most
    /// S log10(S).
    pub fn ess_bulk(&self) -> Result<f64, Note> {
        self.ess(Series::Ranks)
    }

    /// The smaller ESS of the 5% and 95% quantiles.
    pub fn ess_tail(&self) -> Result<f64, Note> {
        self.tail().map(|ess| ess.value)
    }

    pub(crate) fn tail(&self) -> Result<Ess, Note> {
        let (lower, upper) = (
            self.halves(Series::Below(0.05))?.ess(),
            self.halves(Series::Below(0.95))?.ess(),
        );
        Ok(if lower.value < upper.value {
            lower
        } else {
            upper
        })
    }

    /// The ESS of the draws as they are.
    pub fn ess_mean(&self) -> Result<f64, Note> {
        self.ess(Series::Values)
    }

    /// The ESS of (x - mean)².
    pub fn ess_sd(&self) -> Result<f64, Note> {
        self.ess(Series::Squares)
    }

    /// The ESS of the indicator x ≤ quantile.
    pub fn ess_quantile(&self, probability: f64) -> Result<f64, Note> {
        check(probability)?;
        self.ess(Series::Below(probability))
    }

    /// The Monte Carlo standard error of the mean: sd / √ESS.
    pub fn mcse_mean(&self) -> Result<f64, Note> {
        Ok(self.ess_mean()?.sqrt().recip() * self.sd()?)
    }

    /// That of the sd: √(Var(d) / (4 E(d) ESS of d)), with d = (x - mean)².
    pub fn mcse_sd(&self) -> Result<f64, Note> {
        let ess = self.ess_sd()?;
        let count = self.values.len() as f64;
        let variance = inner_product(&self.deviations, &self.deviations) / count;
        let excess: Vec<f64> = self.deviations.iter().map(|x| x * x - variance).collect();
        Ok((inner_product(&excess, &excess) / count / (4.0 * variance * ess)).sqrt() * self.unit)
    }

    /// That of a quantile: half the distance between the draws that bound the central 68% of
    /// Beta(ESS p + 1, ESS (1 - p) + 1), the law of the probability below the estimate.
    pub fn mcse_quantile(&self, probability: f64) -> Result<f64, Note> {
        let (ess, count) = (self.ess_quantile(probability)?, self.values.len());
        let (a, b) = (ess * probability + 1.0, ess * (1.0 - probability) + 1.0);
        let ranks: Vec<usize> = (1..count).collect();
        let [low, high] = [0.158_655_3, 0.841_344_7].map(|tail| {
            ranks.partition_point(|&rank| beta_cdf(a, b, rank as f64 / count as f64) < tail)
        });
        let (low, high) = (
            self.order.value(low.saturating_sub(1)),
            self.order.value(high),
        );
        Ok(0.5 * high - 0.5 * low)
    }

    fn ess(&self, series: Series) -> Result<f64, Note> {
        Ok(self.halves(series)?.ess().value)
    }

    /// Whether there is anything to diagnose.
    pub(crate) fn diagnosable(&self) -> Result<(), Note> {
        let (least, most) = (self.order.quantile(0.0), self.order.quantile(1.0));
        match most - least {
            _ if self.lengths.iter().any(|half| 2 * half < MIN_DRAWS) => Err(Note::TooShort),
            0.0 => Err(Note::Constant),
            range if range <= ROUNDING * most.abs() => Err(Note::NearlyConstant),
            _ => Ok(()),
        }
    }

    pub(crate) fn order(&self) -> &Order {
        &self.order
    }

    pub(crate) fn halves(&self, series: Series) -> Result<Halves<'_>, Note> {
        self.diagnosable()?;
        let deviations = &self.deviations[..self.split];
        let scores = || self.scores.get_or_init(|| NormalScores::new(self.split));
        let values = match series {
            Series::Values => deviations.to_vec(),
            Series::Squares => deviations.iter().map(|x| x * x).collect(),
            Series::Ranks => self.order.first(self.split).normalized(scores()),
            Series::FoldedRanks => self
                .order
                .first(self.split)
                .folded(self.order.quantile(0.5))
                .normalized(scores()),
            Series::Below(probability) => {
                let quantile = self.order.quantile(probability);
                self.values[..self.split]
                    .iter()
                    .map(|&x| f64::from(x <= quantile))
                    .collect()
            }
        };
        Halves::new(values, &self.lengths).ok_or(Note::Discrete)
    }
}

fn check(probability: f64) -> Result<(), Note> {
    if (0.0..=1.0).contains(&probability) {
        Ok(())
    } else {
        Err(Note::BadArgument)
    }
}
