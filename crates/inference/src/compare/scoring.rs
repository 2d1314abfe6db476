//! What leave-one-out, the evidence and the checks ask of a model, and what any potential can answer.

use std::ops::Range;

use diagnostics::loo::{Pointwise, Terms, by_point};
use mc_core::{LogDensity, Posterior, Potential, Stream, with_scratch};
use ndarray::{Array2, ArrayView2};
use report::Form;
use serde::{Deserialize, Serialize};

use crate::{Error, Fit, Subject};

/// What a model predicts. Only models that agree in this can be compared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Data {
    /// What a message calls the response.
    pub name: String,
    /// A hash of its values in their order, if the model shows them.
    pub fingerprint: Option<String>,
    /// If the rows were picked from a table, its length and a hash of their places.
    pub places: Option<(usize, String)>,
    /// Whether the likelihood is a probability and not a density, if that is known.
    pub is_discrete: Option<bool>,
}

impl Data {
    /// A hash of `numbers` that is the same in every release.
    pub fn hash(numbers: impl IntoIterator<Item = f64>) -> String {
        let mut hash = xxhash_rust::xxh3::Xxh3::new();
        // Adding 0 makes one number of 0 and -0.
        (numbers.into_iter()).for_each(|number| hash.update(&(number + 0.0).to_le_bytes()));
        format!("{:016x}", hash.digest())
    }
}

/// Rows that hold one kind of thing, to be plotted together.
#[derive(Clone, Debug)]
pub struct Response {
    /// What the plots call them.
    pub name: String,
    /// Their places among all rows.
    pub rows: Range<usize>,
    /// Each one's value.
    pub values: Vec<f64>,
    /// What kind of thing that is.
    pub form: Form,
}

/// A model as it is compared and checked. Points are in the coordinates θ of its potential.
///
/// Every [`Subject`] has one already. Implement it only where a model can do better than its potential.
pub trait Scoring: Pointwise {
    /// The posterior.
    fn potential(&self) -> &dyn Potential;

    /// The θ of a recorded `draw`, if it can be told.
    fn coordinates_of(&self, draw: &[f64]) -> Option<Vec<f64>> {
        self.potential().coordinates_of(draw)
    }

    /// The log posterior, up to a constant.
    fn log_density(&self, theta: &[f64]) -> f64 {
        Posterior(self.potential()).log_density(theta)
    }

    /// What the log posterior lacks of being ln p(y, θ), and the standard error of that. `chains` are its draws.
    ///
    /// # Errors
    /// A clause that says why there is no such number.
    fn log_constant(&self, chains: &[Array2<f64>]) -> Result<[f64; 2], String>;

    /// What it predicts. `theta` is any draw.
    fn data(&self, theta: &[f64]) -> Data;

    /// The data that it can replicate.
    fn responses(&self, theta: &[f64]) -> Vec<Response>;

    /// Writes new data for `rows`, which never fall, at each of `points`: as rows by points.
    fn replicate(
        &self,
        points: ArrayView2<'_, f64>,
        rows: &[usize],
        rng: &mut Stream,
    ) -> Array2<f64>;

    /// What a reader of its elpd should know.
    fn notes_on_rows(&self) -> Vec<String> {
        Vec::new()
    }

    /// What a reader of its evidence should know.
    fn notes_on_evidence(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The draws of `fit` in the coordinates of `model`, at most about `most` of them.
pub(super) fn coordinates(
    model: &dyn Scoring,
    fit: &Fit,
    most: usize,
) -> Result<Vec<Array2<f64>>, Error> {
    let potential = model.potential();
    if fit.draws.names() != potential.names() || fit.rows != potential.rows() {
        return Err(Error::Incomparable(
            "the fit is not that of this model".into(),
        ));
    }
    let count: usize = fit.joint_draws().chains().iter().map(Array2::nrows).sum();
    let gap = count.div_ceil(most).max(1);
    let lost = || {
        Error::Incomparable(
            "a draw cannot be traced back to the sampler's coordinates: it lies on a bound, or the model overrides `record` but not `coordinates_of`".into(),
        )
    };
    let of_chain = |chain: &Array2<f64>| {
        let mut all = Vec::new();
        for draw in chain.rows().into_iter().step_by(gap) {
            let theta = model.coordinates_of(&draw.to_vec()).ok_or_else(lost)?;
            if all.is_empty()
                && !records(potential, &theta, &draw.to_vec()[..fit.draws.names().len()])
            {
                return Err(lost());
            }
            all.extend(theta);
        }
        let shape = (chain.nrows().div_ceil(gap), potential.dimension());
        Array2::from_shape_vec(shape, all).map_err(|_| lost())
    };
    fit.joint_draws().chains().iter().map(of_chain).collect()
}

/// Whether `theta` leads back to `draw`, up to rounding.
fn records(potential: &dyn Potential, theta: &[f64], draw: &[f64]) -> bool {
    with_scratch(draw.len(), |again| {
        potential.record(theta, again);
        let size = draw
            .iter()
            .fold(0.0, |most: f64, value| value.abs().max(most));
        let differs = |(a, b): (&f64, &f64)| (a - b).abs() > 1e-6 * a.abs() + 1e-9 * size;
        !draw.iter().zip(&*again).any(differs)
    })
}

/// What a subject's potential says for itself.
pub(crate) struct Plain<'a> {
    pub(crate) potential: &'a dyn Potential,
    pub(crate) joint: Option<&'a dyn mcmc::Joint>,
}

impl<'a> Plain<'a> {
    pub(crate) fn of(model: &'a (impl Subject + ?Sized)) -> Self {
        Self {
            potential: model.potential(),
            joint: model.joint(),
        }
    }

    fn draw(&self, theta: &[f64], width: usize) -> Vec<f64> {
        let mut draw = vec![0.0; width];
        self.potential.record(theta, &mut draw);
        draw
    }

    fn outcomes(&self, theta: &[f64]) -> Vec<mc_core::Outcomes<'a>> {
        let of = |model: &'a dyn mc_core::Generative| {
            model.outcomes(&self.draw(theta, self.potential.names().len()))
        };
        self.potential.generative().map(of).unwrap_or_default()
    }
}

impl Pointwise for Plain<'_> {
    fn rows(&self) -> usize {
        self.potential.rows()
    }

    fn at<'a>(&'a self, points: ArrayView2<'a, f64>) -> Terms<'a> {
        let Some(model) = self.potential.generative() else {
            return by_point(points, |theta, rows, mut out| {
                for run in rows.chunk_by(|a, b| a + 1 == *b) {
                    let own = out.split_off_mut(..run.len()).unwrap_or_default();
                    self.potential.log_likelihoods(theta, run[0], own);
                }
            });
        };
        let width = self.potential.names().len();
        let draws = points
            .rows()
            .into_iter()
            .flat_map(|theta| self.draw(&theta.to_vec(), width));
        let draws =
            Array2::from_shape_vec((points.nrows(), width), draws.collect()).unwrap_or_default();
        Box::new(move |rows, out| {
            by_point(draws.view(), |draw, rows, out| {
                model.log_likelihoods_of(draw, rows, out)
            })(rows, out);
        })
    }

    fn block(&self) -> usize {
        // Work that all rows share, such as a recursion, is repeated for each block.
        if self.potential.ranges_are_separate() {
            128
        } else {
            usize::MAX
        }
    }
}

impl Scoring for Plain<'_> {
    fn potential(&self) -> &dyn Potential {
        self.potential
    }

    fn log_constant(&self, _: &[Array2<f64>]) -> Result<[f64; 2], String> {
        match (self.joint.map(mcmc::Joint::check), self.potential.generative()) {
            (Some(Err(mcmc::EvidenceError::Undefined(cause))), _) => Err(cause),
            (Some(checked), _) => checked.map_err(|error| error.to_string()),
            (None, Some(model)) => model.check_whole(),
            (None, None) => Err(
                "a bare log density may lack its constants, or have an improper prior; declare the model with `Model::builder`".into(),
            ),
        }
        .map(|()| [0.0; 2])
    }

    fn data(&self, theta: &[f64]) -> Data {
        let outcomes = self.outcomes(theta);
        if outcomes.is_empty() {
            return Data {
                name: "its rows".into(),
                ..Data::default()
            };
        }
        Data {
            name: outcomes
                .iter()
                .map(|own| own.name)
                .collect::<Vec<_>>()
                .join(" and "),
            fingerprint: Some(Data::hash(
                outcomes.iter().flat_map(|own| own.values).copied(),
            )),
            places: None,
            is_discrete: Some(outcomes.iter().any(|own| own.is_discrete)),
        }
    }

    fn responses(&self, theta: &[f64]) -> Vec<Response> {
        let single = self
            .outcomes(theta)
            .into_iter()
            .filter(|own| own.values.len() == own.rows.len());
        let response = |own: mc_core::Outcomes<'_>| {
            let is_count =
                own.is_discrete && own.values.iter().all(|y| *y >= 0.0 && y.fract() == 0.0);
            Response {
                name: own.name.into(),
                values: own.values.to_vec(),
                form: if is_count {
                    Form::Counts
                } else {
                    Form::Numbers
                },
                rows: own.rows,
            }
        };
        single.map(response).collect()
    }

    fn replicate(
        &self,
        points: ArrayView2<'_, f64>,
        rows: &[usize],
        rng: &mut Stream,
    ) -> Array2<f64> {
        let (width, mut all) = (self.potential.names().len(), Vec::new());
        if let Some(model) = self.potential.generative() {
            for theta in points.rows() {
                model.replicate(&self.draw(&theta.to_vec(), width), rows, rng, &mut all);
            }
        }
        let table = Array2::from_shape_vec((points.nrows(), rows.len()), all);
        table.unwrap_or_default().reversed_axes()
    }

    fn notes_on_rows(&self) -> Vec<String> {
        let note = match self.potential.generative().map(|model| model.other_term()) {
            None => {
                "The elpd holds only if each row's log likelihood has all its constants.".into()
            }
            Some(Some(name)) => {
                format!("The added term {name:?} has no rows, so it is never left out.")
            }
            Some(None) => return Vec::new(),
        };
        vec![note]
    }
}
