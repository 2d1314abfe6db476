//! A fit without one row, joined to the whole fit by bridge sampling.
//!
//! The mean of p(yᵢ | θ) over the new draws would do for an ordinary row. For an outlier that mean rests on the few
//! draws nearest to it, so the ratio of the two posteriors' constants is taken instead.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use diagnostics::ProblemKind;
use mc_core::{Hierarchy, Posterior, Potential, Probe, Pulls, Start, Stream, with_scratch};
use mcmc::Bridge;
use ndarray::Axis;

use super::matching::{Map, Moments, Sample};
use super::scoring::Scoring;
use crate::course::fit_from;
use crate::{Gradients, Options, Order, Sampler, Status, Subject, Supervisor};

/// The most coordinates at which a hierarchy is kept, as the row's gradient then takes a pass for each.
const MOST_RECENTRED: usize = 200;

/// A fit is given up after this many gradients. Without the row, the posterior may well be improper.
const MOST_GRADIENTS: usize = 1_000_000;

/// The posterior less `share` of one row's term.
struct Without<'a> {
    whole: &'a dyn Potential,
    row: usize,
    share: f64,
    gradients: AtomicUsize,
}

impl Potential for Without<'_> {
    fn dimension(&self) -> usize {
        self.whole.dimension()
    }

    fn rows(&self) -> usize {
        0
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.gradients.fetch_add(1, Relaxed);
        with_scratch(theta.len(), |slopes| {
            let value = Posterior(self.whole).evaluate(theta, slopes);
            gradient
                .iter_mut()
                .zip(slopes)
                .for_each(|(sum, slope)| *sum += *slope);
            value - self.share * self.whole.add_row(theta, self.row, -self.share, gradient)
        })
    }

    fn add_row(&self, _: &[f64], _: usize, _: f64, _: &mut [f64]) -> f64 {
        unreachable!("there are no rows")
    }

    fn hierarchy(&self) -> Option<&dyn Hierarchy> {
        let is_kept = self.whole.hierarchy().is_some() && self.dimension() <= MOST_RECENTRED;
        is_kept.then_some(self)
    }
}

impl Without<'_> {
    fn inner(&self) -> &dyn Hierarchy {
        self.whole
            .hierarchy()
            .expect("it is a hierarchy only if the whole is")
    }
}

impl Hierarchy for Without<'_> {
    fn elements(&self) -> usize {
        self.inner().elements()
    }

    fn standardise(&self, pulls: &Pulls, theta: &[f64], z: &mut [f64]) {
        self.inner().standardise(pulls, theta, z);
    }

    fn restore(&self, pulls: &Pulls, z: &[f64], theta: &mut [f64]) {
        self.inner().restore(pulls, z, theta);
    }

    /// The row's gradient is pulled back by differences. The value is exact, and so the sampler is.
    fn log_density_and_gradient(&self, pulls: &Pulls, z: &[f64], gradient: &mut [f64]) -> f64 {
        self.gradients.fetch_add(1, Relaxed);
        let value = self.inner().log_density_and_gradient(pulls, z, gradient);
        let [mut theta, mut slopes, mut beside] = [(); 3].map(|()| vec![0.0; z.len()]);
        self.restore(pulls, z, &mut theta);
        let own = self
            .whole
            .add_row(&theta, self.row, self.share, &mut slopes);
        let mut moved = z.to_vec();
        for (j, slope) in gradient.iter_mut().enumerate() {
            let step = 1e-7 * (1.0 + z[j].abs());
            moved[j] += step;
            self.restore(pulls, &moved, &mut beside);
            moved[j] = z[j];
            let changes = beside.iter().zip(&theta).zip(&slopes);
            *slope += changes
                .map(|((to, from), slope)| (to - from) * slope)
                .sum::<f64>()
                / step;
        }
        value + self.share * own
    }

    fn probe(
        &self,
        pulls: &Pulls,
        z: &[f64],
        rng: &mut Stream,
        note: &mut dyn FnMut(usize, Probe),
    ) {
        self.inner().probe(pulls, z, rng, note);
    }
}

/// Its gradient is the whole model's, which has been checked.
struct Trusted<'a>(Without<'a>);

impl Subject for Trusted<'_> {
    fn potential(&self) -> &dyn Potential {
        &self.0
    }

    fn gradients(&self) -> Gradients {
        Gradients::Trusted
    }
}

impl Supervisor for &Trusted<'_> {
    fn after_round(&mut self, _: Status) -> Order {
        if self.0.gradients.load(Relaxed) > MOST_GRADIENTS {
            Order::SaveAndStop
        } else {
            Order::Continue
        }
    }
}

/// ln(Z₋ᵢ / Z) for `row` and its standard error, unless the new fit fails its verdict or cannot be joined to `whole`.
pub(super) fn log_ratio(
    model: &dyn Scoring,
    whole: &Sample,
    row: usize,
    seed: u64,
) -> Option<[f64; 2]> {
    let subject = Trusted(Without {
        whole: model.potential(),
        row,
        share: model.weight(row).max(1.0).recip(),
        gradients: AtomicUsize::new(0),
    });
    let options = Options {
        sampler: Sampler::Nuts,
        ..Options::new(seed.wrapping_add(row as u64 + 1))
    };
    let start = Start::random(|rng| whole.points.row(rng.below(whole.points.nrows())).to_vec());
    let mut fit = fit_from(&subject, &options, Some(start), &mut &subject, None).ok()?;
    (fit.summary.verdict).retain(|problem| problem.kind != ProblemKind::HeavyTails);
    let views: Vec<_> = fit
        .draws
        .chains()
        .iter()
        .map(|chain| chain.view())
        .collect();
    let points = ndarray::concatenate(Axis(0), &views)
        .ok()
        .filter(|_| fit.summary.verdict.ok)?;
    let gap = points.nrows().div_ceil(2 * whole.points.nrows());
    let own = Sample::new(model, points.slice(ndarray::s![..;gap, ..]).to_owned());

    let (of_whole, of_own) = (
        Moments::new(whole.points.view(), None),
        Moments::new(own.points.view(), None),
    );
    let there_and_back = |map: &dyn Fn(&Moments, &Moments) -> Option<Map>| {
        map(&of_whole, &of_own).zip(map(&of_own, &of_whole))
    };
    let unmoved = there_and_back(&|from, to| Some(from.each_to(to, false, f64::INFINITY)));
    let estimate = |(there, back): (Map, Map)| {
        let first =
            &own.without(model, row) - &Sample::new(model, back.apply(&own.points)).log_densities;
        let second = Sample::new(model, there.apply(&whole.points)).without(model, row)
            - &whole.log_densities;
        let [first, second] = [first, second].map(|own| (own + there.log_volume).to_vec());
        let found = Bridge::between(&first, &second);
        (found.doubts.is_empty() && found.log_evidence.is_finite())
            .then_some([found.log_evidence, found.error])
    };
    // A map that is fitted to these draws flatters them a little, so none is used unless the two lie apart.
    let close = unmoved.and_then(estimate).filter(|found| found[1] < 0.05);
    close.or_else(|| {
        let whole_map = there_and_back(&|from, to| from.whole_to(to));
        estimate(
            whole_map.or_else(|| there_and_back(&|from, to| Some(from.each_to(to, true, 0.0))))?,
        )
    })
}
