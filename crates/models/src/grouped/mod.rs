//! Regression with group-level terms: η = Xβ + Σ Z u, where each level's effects u are normal about 0.
//!
//! A sweep takes one factor at a time, and costs a few passes over the rows. The scheme is the collapsed Gibbs sampler
//! of Papaspiliopoulos, Roberts and Zanella (arXiv 1803.09460), with the interweaving of Yu and Meng (2011):
//!
//! | Response | For each factor |
//! |---|---|
//! | Normal | Its effects are integrated out. Its covariance, σ and β are drawn from what is left, and then the effects |
//! | Any other | β moves, and the effects follow as they would if integrated out. Each level takes a Newton proposal. The covariance moves given the effects, and again with the effects carried along |
//!
//! Where one factor is nested in another, the outer one is drawn once more with every η held still. A quadratic stand-in
//! for the likelihood shapes the moves, but each is accepted by the true density, so the sampler is exact.

mod chain;
mod coefficients;
mod effects;
mod level;
mod nesting;
mod normal;
mod pilot;
mod pointwise;
mod potential;
mod rows;
mod sites;
mod slice;
mod spread;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use mc_core::{Potential, StepError};

use crate::{Error, Glm, PriorLaw};
use chain::Chain;
use nesting::Nest;
use pilot::Pilot;
pub use pointwise::EffectsAt;
use rows::Rows;
use sites::Sites;
use spread::Shape;

/// Draws record every effect of the smallest factors, up to this many in all.
const RECORDED_EFFECTS: usize = 10_000;
/// Of any other factor they record this many levels, which the usual diagnostics then watch.
const WATCHED_LEVELS: usize = 100;

/// A term whose coefficient varies between a factor's levels.
#[derive(Clone, Debug)]
pub struct Varying {
    /// Its value in each row. An intercept has none.
    pub values: Option<Vec<f64>>,
    /// What has been taken from those values. The priors are of the intercept where they are 0, but draws record it
    /// where they would be 0 without that. Only a slope that is correlated with an intercept may have one.
    pub origin: f64,
    /// The prior of its effects' sd.
    pub sd: PriorLaw,
}

/// A way to put rows into groups, and the terms that vary between those.
#[derive(Clone, Debug)]
pub struct Factor {
    /// The number of groups.
    pub levels: usize,
    /// Each row's group, counted from 0.
    pub members: Vec<u32>,
    /// The terms.
    pub terms: Vec<Varying>,
    /// Runs of terms that are correlated, each with the η of its LKJ prior. They cover the terms in order.
    pub blocks: Vec<(Range<usize>, f64)>,
}

impl Factor {
    /// The most terms of one factor. A level's work grows as the cube of their number.
    pub const MOST_TERMS: usize = 16;

    fn check(&self, rows: usize) -> Result<(), Error> {
        let reach = self
            .members
            .iter()
            .max()
            .map_or(0, |&last| last as usize + 1);
        Error::check_size("rows of a factor", rows, self.members.len())?;
        Error::check_size("levels of a factor", reach.max(self.levels), self.levels)?;
        Error::check_size(
            "terms of a factor",
            self.terms.len().clamp(1, Self::MOST_TERMS),
            self.terms.len(),
        )?;
        let mut covered = 0;
        for (terms, shape) in &self.blocks {
            StepError::check_positive("shape of an LKJ prior", *shape)?;
            Error::check_size("terms before a block", covered, terms.start)?;
            covered = terms.end.max(covered + 1);
        }
        Error::check_size(
            "terms in blocks",
            self.terms.len(),
            self.blocks.last().map_or(0, |last| last.0.end),
        )?;
        for term in &self.terms {
            term.sd.check().map_err(StepError::Invalid)?;
            let finite = term.values.as_ref().map_or(rows, |values| {
                values.iter().filter(|x| x.is_finite()).count()
            });
            Error::check_size("finite values of a varying term", rows, finite)?;
            Error::check_size(
                "values of a varying term",
                rows,
                term.values.as_ref().map_or(rows, Vec::len),
            )?;
        }
        Ok(())
    }
}

/// One effect, by the places of its factor, its term and its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    /// Among the factors.
    pub factor: usize,
    /// Among that factor's terms.
    pub term: usize,
    /// Among its levels.
    pub level: usize,
}

/// The posterior of a [`Glm`] with group-level terms, and an exact sampler for it whose cost is linear in the rows
/// and the levels.
///
/// A draw records the `Glm`'s parameters, then each factor's sds and correlations, and then the
/// [effects](Self::recorded_effects).
///
/// ```
/// use mc_core::{Potential, Stream};
/// use models::{Design, Factor, GaussianPrior, Glm, Grouped, Poisson, PriorLaw, Scaling, Varying};
///
/// let counts = vec![0.0, 1.0, 0.0, 9.0, 12.0, 7.0, 3.0, 2.0, 4.0];
/// let design = Design::from_rows(9, 0, |_, _| {})?;
/// let glm = Glm::new(Poisson, design, counts, Scaling::none(0, true), GaussianPrior::Raw(2.5))?;
/// let ward = Factor {
///     levels: 3,
///     members: vec![0, 0, 0, 1, 1, 1, 2, 2, 2],
///     terms: vec![Varying { values: None, origin: 0.0, sd: PriorLaw::Exponential(1.0) }],
///     blocks: vec![(0..1, 2.0)],
/// };
/// let model = Grouped::new(glm.into(), vec![ward])?;
/// let (mut rng, mut tuning, mut draw) = (Stream::new(1, 0), model.tuning(), [0.0; 5]);
/// let mut state = model.start(&mut rng);
/// for _ in 0..100 {
///     model.sweep(&mut state, &mut tuning, None, &mut rng);
/// }
/// model.record(&state, &mut draw);
/// assert!(draw[3] > draw[2], "the second ward has more than the first");
/// # Ok::<(), models::Error>(())
/// ```
pub struct Grouped {
    glm: Arc<Glm>,
    rows: Rows,
    shapes: Vec<Shape>,
    nests: Vec<Nest>,
    sites: Sites,
    pilot: Pilot,
    /// The effects that draws record, and the others.
    effects: [Vec<Effect>; 2],
    names: Vec<String>,
    /// Working memory that no thread is using. It carries nothing from one sweep to the next.
    idle: Mutex<Vec<Chain>>,
}

impl Grouped {
    /// Adds `factors` to `glm`, and takes a few dozen sweeps from a fixed seed to learn the likelihood's curvature.
    ///
    /// # Errors
    /// If the likelihood has several linear predictors, there is no factor, or a factor does not suit the rows.
    pub fn new(glm: Arc<Glm>, factors: Vec<Factor>) -> Result<Self, Error> {
        Error::check_size("linear predictors", 1, glm.likelihood().predictors())?;
        Error::check_size("factors", factors.len().max(1), factors.len())?;
        Error::check_size(
            "rows",
            glm.rows().clamp(1, u32::MAX as usize / 2),
            glm.rows(),
        )?;
        factors
            .iter()
            .try_for_each(|factor| factor.check(glm.rows()))?;
        let shapes = Vec::from_iter(
            factors
                .iter()
                .map(|factor| Shape::of(factor, glm.observations())),
        );
        let rows = Rows::new(&glm, factors, &shapes);
        let mut model = Self {
            nests: Nest::all(&rows, &shapes),
            effects: choose_effects(&shapes),
            sites: Sites::default(),
            pilot: Pilot::default(),
            names: Vec::new(),
            idle: Mutex::default(),
            glm,
            rows,
            shapes,
        };
        let recorded = model.glm.dimension() + model.spread_parameters() + model.effects[0].len();
        model.names = mc_core::Draws::default_names(recorded);
        model.run_pilot()?;
        Ok(model)
    }

    /// The same groups under `glm`, which may differ from the present one only in its prior.
    ///
    /// # Errors
    /// If `change` fails, or the `Glm` is still shared.
    pub fn change_prior(&mut self, prior: crate::Prior) -> Result<(), Error> {
        let shared = || StepError::Invalid("a shared regression cannot change its prior".into());
        Arc::get_mut(&mut self.glm)
            .ok_or_else(shared)?
            .set_prior(prior)?;
        self.run_pilot()
    }

    /// Names what draws record.
    ///
    /// # Errors
    /// Unless there is a name for each.
    pub fn with_names(mut self, names: Vec<String>) -> Result<Self, Error> {
        Error::check_size("names", self.names.len(), names.len())?;
        self.names = names;
        Ok(self)
    }

    /// The regression without its groups.
    pub fn glm(&self) -> &Arc<Glm> {
        &self.glm
    }

    /// The effects that draws record, in order: all, unless there are over 10,000.
    pub fn recorded_effects(&self) -> &[Effect] {
        &self.effects[0]
    }

    /// The others, which [`record_others`](Self::record_others) writes.
    pub fn other_effects(&self) -> &[Effect] {
        &self.effects[1]
    }

    fn spread_parameters(&self) -> usize {
        self.shapes.iter().map(Shape::coordinates).sum()
    }

    /// Lends `work` the memory of a chain.
    fn with_chain<R>(&self, work: impl FnOnce(&mut Chain) -> R) -> R {
        let idle = || {
            self.idle
                .lock()
                .unwrap_or_else(std::sync::PoisonError::into_inner)
        };
        let spare = idle().pop();
        let mut chain = spare.unwrap_or_else(|| Chain::new(self));
        let result = work(&mut chain);
        idle().push(chain);
        result
    }
}

impl std::fmt::Debug for Grouped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Grouped")
            .field("factors", &self.shapes)
            .finish_non_exhaustive()
    }
}

fn choose_effects(shapes: &[Shape]) -> [Vec<Effect>; 2] {
    let mut by_size = Vec::from_iter(0..shapes.len());
    by_size.sort_by_key(|&factor| shapes[factor].effects());
    let (mut strides, mut total) = (vec![1; shapes.len()], 0);
    for factor in by_size {
        total += shapes[factor].effects();
        if total > RECORDED_EFFECTS {
            strides[factor] = shapes[factor].levels.div_ceil(WATCHED_LEVELS);
        }
    }
    let mut effects = [Vec::new(), Vec::new()];
    for (factor, shape) in shapes.iter().enumerate() {
        for (term, level) in
            (0..shape.terms).flat_map(|term| (0..shape.levels).map(move |level| (term, level)))
        {
            effects[usize::from(level % strides[factor] != 0)].push(Effect {
                factor,
                term,
                level,
            });
        }
    }
    effects
}
