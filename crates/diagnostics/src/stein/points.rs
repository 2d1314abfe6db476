//! Draws and scores, checked, centred and put on the kernel's scale.

use mc_core::Draws;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, aview1};

use super::scale::median;
use super::{Error, Scale};

/// Sums of fourth powers of scaled values up to this stay finite.
const LARGEST: f64 = 1e60;

#[derive(Clone, Debug)]
pub(super) struct Points {
    /// Draws by coordinates, chains end to end, in standard layout.
    pub(super) x: Array2<f64>,
    pub(super) scores: Array2<f64>,
    /// The largest is 1.
    pub(super) weights: Vec<f64>,
    pub(super) chain_lengths: Vec<usize>,
    pub(super) scale: Vec<f64>,
    /// What was taken from each coordinate before it was scaled.
    pub(super) centre: Vec<f64>,
    /// The columns whose hard edges were moved to infinity, once that has been done.
    pub(super) edges: Option<Vec<usize>>,
}

/// Whether `scores` have a row for each draw, and their columns in the same order.
pub(super) fn check_shapes(draws: &Draws, scores: &Draws) -> Result<(), Error> {
    if draws.chains().len() != scores.chains().len() {
        return Err(Error::Chains {
            draws: draws.chains().len(),
            scores: scores.chains().len(),
        });
    }
    // Scores may have names of their own, but a shared name must mean the same column.
    let names: std::collections::HashSet<_> = draws.names().iter().collect();
    let mut pairs = draws.names().iter().zip(scores.names());
    if let Some((_, name)) = pairs.find(|(own, name)| own != name && names.contains(name)) {
        return Err(Error::Order { name: name.clone() });
    }
    let mut chains = draws.chains().iter().zip(scores.chains()).enumerate();
    chains.try_for_each(|(chain, (x, scores))| check_shape(chain, x.dim(), scores.dim()))
}

fn check_shape(chain: usize, draws: (usize, usize), scores: (usize, usize)) -> Result<(), Error> {
    if draws != scores {
        return Err(Error::Shape {
            chain,
            draws,
            scores,
        });
    }
    Ok(())
}

impl Points {
    pub(super) fn from_chain(
        draws: ArrayView2<'_, f64>,
        scores: ArrayView2<'_, f64>,
        scale: Scale,
    ) -> Result<Self, Error> {
        check_shape(0, draws.dim(), scores.dim())?;
        let names = Draws::default_names(draws.ncols());
        Self::new(&[(draws.view(), scores.view())], &names, scale)
    }

    pub(super) fn from_draws(draws: &Draws, scores: &Draws, scale: Scale) -> Result<Self, Error> {
        check_shapes(draws, scores)?;
        let chains = draws.chains().iter().zip(scores.chains());
        let chains: Vec<_> = chains
            .map(|(x, scores)| (x.view(), scores.view()))
            .collect();
        Self::new(&chains, draws.names(), scale)
    }

    fn new(
        chains: &[(ArrayView2<'_, f64>, ArrayView2<'_, f64>)],
        names: &[String],
        scale: Scale,
    ) -> Result<Self, Error> {
        let mut x = Array2::zeros((0, names.len()));
        let mut scores = x.clone();
        for (chain, (own_x, own_scores)) in chains.iter().enumerate() {
            for (what, values, all) in [
                ("value", own_x.view(), &mut x),
                ("score", own_scores.view(), &mut scores),
            ] {
                if let Some(((draw, column), &value)) =
                    values.indexed_iter().find(|(_, v)| !v.is_finite())
                {
                    let name = names[column].clone();
                    return Err(Error::NonFinite {
                        what,
                        name,
                        chain,
                        draw,
                        value,
                    });
                }
                all.append(Axis(0), values)
                    .expect("every chain has a column for each name");
            }
        }
        if x.is_empty() {
            return Err(Error::Empty);
        }
        let scale = scale.lengths(x.view(), names)?;
        // Unlike the mean, the median stays among the draws when one of them is far away.
        let centres = Vec::from_iter(
            x.columns()
                .into_iter()
                .map(|column| median(&mut column.to_vec())),
        );
        x -= &aview1(&centres);
        x /= &aview1(&scale);
        scores *= &aview1(&scale);
        let overflows = |values: &Array2<f64>| {
            values
                .iter()
                .position(|value| value.is_nan() || value.abs() > LARGEST)
        };
        if let Some(place) = overflows(&x).or_else(|| overflows(&scores)) {
            return Err(Error::Overflow {
                name: names[place % names.len()].clone(),
            });
        }
        let chain_lengths = chains.iter().map(|(x, _)| x.nrows()).collect();
        Ok(Self {
            weights: vec![1.0; x.nrows()],
            x,
            scores,
            chain_lengths,
            scale,
            centre: centres,
            edges: None,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.x.nrows()
    }

    pub(super) fn set_weights(&mut self, weights: ArrayView1<'_, f64>) -> Result<(), Error> {
        let largest = weights.fold(0.0, |most: f64, weight| most.max(*weight));
        let valid = weights
            .iter()
            .all(|weight| weight.is_finite() && *weight >= 0.0);
        if weights.len() != self.len() || !valid || largest == 0.0 {
            return Err(Error::Weights { draws: self.len() });
        }
        self.weights = weights.iter().map(|weight| weight / largest).collect();
        Ok(())
    }
}
