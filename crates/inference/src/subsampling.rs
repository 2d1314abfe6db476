//! Exact subsampling in a fit: when `auto` takes it, and its run.

use langevin::{Bounds, Subsample, Subsampled};
use mc_core::{Potential, StepError};

use crate::attempt::Attempt;
use crate::choice::ROWS_PER_PARAMETER;
use crate::course::Fitting;
use crate::{Error, Gradients, Phase, Sampler, Subject};

/// What NUTS costs for an ESS of 1000, in passes for values alone: 17,000 gradients.
const NUTS_PASSES: f64 = 25_000.0;
/// A cost that `sg` spends before its first step, in passes.
const SG_SET_UP: f64 = 20.0;
/// A row of a minibatch costs this many of a pass, and an exact sampler is worth twice the cost of `sg`.
const BATCH_COST: f64 = 3.0;
const WORTH_OF_EXACTNESS: f64 = 2.0;
/// Below this many rows × parameters NUTS takes under a second, and has checks that subsampling lacks.
const INSTANT_CELLS: usize = 100_000;
/// A short table with up to so many parameters is searched for a wall.
const FEW_PARAMETERS: usize = 50;
/// With more heavy rows than one in this many, little is saved, unless they × the parameters are as few as the second.
const ROWS_FOR_EACH_HEAVY: usize = 4;
const QUICK_CELLS: usize = 20_000;
/// Warm-up, in effective draws. There is nothing to tune, only a start to forget.
const WARM_DRAWS: f64 = 10.0;

/// A [`Potential`] with [`Bounds`] on its rows, so that a fit can subsample it exactly.
///
/// ```
/// use inference::{Ball, Options, Sampler, WithBounds};
///
/// // A coin's log odds. No logistic row has a third derivative above 0.1.
/// let model = mc_core::RowSum::new(1, 200_000, |_, _| 0.0, |theta, row, weight, gradient| {
///     let heads = f64::from(row % 4 == 0);
///     gradient[0] += weight * (1.0 / (1.0 + (-theta[0]).exp()) - heads);
///     theta[0].exp().ln_1p() - heads * theta[0]
/// });
/// let bounds = |ball: &Ball, _row: usize| 0.1 * ball.spread(&[1.0]).powi(3);
/// let fit = inference::fit(&WithBounds::new(&model, &bounds), Options::new(1))?;
/// assert!(fit.sampler == Sampler::Subsampled && fit.summary.verdict.ok);
/// # Ok::<(), inference::Error>(())
/// ```
pub struct WithBounds<'a>(&'a dyn Potential, &'a dyn Bounds);

impl<'a> WithBounds<'a> {
    /// The `bounds` are in the coordinates of `potential`, which for a [`Model`](crate::Model) are the free ones.
    pub fn new(potential: &'a dyn Potential, bounds: &'a dyn Bounds) -> Self {
        Self(potential, bounds)
    }
}

impl Subject for WithBounds<'_> {
    fn potential(&self) -> &dyn Potential {
        self.0
    }

    fn bounds(&self) -> Option<&dyn Bounds> {
        Some(self.1)
    }
}

impl<'a> Fitting<'a, '_> {
    /// The target, unless more than `most` rows are heavy.
    fn subsampled(&mut self, most: usize) -> Result<Option<&'a Subsampled<'a>>, Error> {
        if let Some(made) = self.subsampled.get() {
            return Ok(Some(made));
        }
        let (bounds, laplace) = (
            self.model.bounds().expect("the choice of sampler saw them"),
            self.mode()?,
        );
        self.enter(Phase::Bounding);
        let made = Subsampled::with_few_heavy(self.model.potential(), laplace, bounds, most)?;
        Ok(made.map(|made| self.subsampled.get_or_init(|| made)))
    }

    /// Whether a broken bound is rounding in a tested model, which its user could do nothing about.
    pub(crate) fn may_drop_bounds(&self) -> bool {
        self.options.sampler == Sampler::Auto && self.model.gradients() == Gradients::Trusted
    }

    /// Whether the model allows it, and the caller has asked for nothing that rules it out.
    fn is_free_to_subsample(&self) -> bool {
        self.options.sampler == Sampler::Auto
            && !self.options.asks_for_minibatches()
            && self.options.precondition.is_none()
            && self.start.is_none()
            && self.model.bounds().is_some()
    }

    /// Whether subsampling may be quicker than NUTS, which is worth a search for the mode.
    pub(crate) fn may_subsample(&self) -> bool {
        let (rows, parameters) = (
            self.model.potential().rows(),
            self.model.potential().dimension(),
        );
        self.is_free_to_subsample()
            && rows >= ROWS_PER_PARAMETER * parameters
            && rows * parameters >= INSTANT_CELLS
    }

    /// Takes subsampling in place of the first choice if it is predicted to cost less. If only `sg` may beat it, that is
    /// given a budget, beyond which the fit comes back to it.
    pub(crate) fn weigh_subsampling(&mut self) -> Result<(), Error> {
        let (rows, parameters) = (
            self.model.potential().rows(),
            self.model.potential().dimension(),
        );
        let is_tall = self.may_subsample();
        let may_have_wall = self.is_free_to_subsample()
            && self.course.sampler == Sampler::Nuts
            && parameters <= FEW_PARAMETERS;
        if !(self.course.from_mode && (is_tall || may_have_wall) && self.mode()?.hessian.is_some())
        {
            return Ok(());
        }
        let target = match self
            .subsampled((rows / ROWS_FOR_EACH_HEAVY).max(QUICK_CELLS / parameters))
        {
            Ok(Some(target)) => target,
            Ok(None) | Err(Error::Tuning(langevin::Error::NoMode | langevin::Error::LongTail)) => {
                return Ok(());
            }
            Err(Error::Tuning(langevin::Error::Setting(StepError::BrokenBound { .. })))
                if self.may_drop_bounds() =>
            {
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        self.course.rows_visited += target.rows_visited;
        let draws = self.options.draws.map_or(self.options.ess, |draws| {
            (draws * self.options.chains as u64) as f64
        });
        let passes = draws * target.steps_per_draw() * target.step_cost() / rows as f64;
        let reason = if target.slices_at_wall() {
            "one row cuts the posterior off too sharply for gradients, and this sampler's slices are exact there".into()
        } else if is_tall && passes < NUTS_PASSES * draws / 1000.0 {
            let cost = target.step_cost().ceil();
            format!("it is exact, and a step costs about as much as {cost} of the {rows} rows")
        } else {
            return Ok(());
        };
        if self.course.sampler == Sampler::Sg
            && passes > WORTH_OF_EXACTNESS * SG_SET_UP
            && !target.slices_at_wall()
        {
            self.course.sg_rows =
                Some((passes * rows as f64 / (WORTH_OF_EXACTNESS * BATCH_COST)) as u64);
        } else {
            // The first choice never ran.
            self.course.notes.clear();
            self.turn_to(Sampler::Subsampled, Some(&reason));
        }
        Ok(())
    }

    pub(crate) fn subsample(&mut self) -> Result<Attempt, Error> {
        let target = self.subsampled(usize::MAX)?.expect("there is no limit");
        if self.options.sampler == Sampler::Subsampled {
            self.course.rows_visited = self.course.rows_visited.max(target.rows_visited);
        }
        let steps = target.steps_per_draw();
        let settings = self.costed_settings(
            (steps / 2.0).max(1.0) as u64,
            (WARM_DRAWS * steps) as u64 + 4,
            target.step_cost() as usize + 1,
        );
        self.run(target, Subsample::default(), settings)
    }
}
