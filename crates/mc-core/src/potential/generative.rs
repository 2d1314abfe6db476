//! What a model that knows its laws can say beyond a density.

use std::ops::Range;

use crate::Stream;

/// One set of a model's data.
#[derive(Clone, Debug)]
pub struct Outcomes<'a> {
    /// What the model calls them.
    pub name: &'a str,
    /// Their places among the model's rows.
    pub rows: Range<usize>,
    /// The numbers of each row, end to end.
    pub values: &'a [f64],
    /// Whether their law gives probabilities of single points.
    pub is_discrete: bool,
}

/// A model that knows the laws of its parameters and data, and so can be checked against them and compared.
///
/// A `draw` is what [`Potential::record`](crate::Potential::record) writes, and `rows` are in rising order.
pub trait Generative: Sync {
    /// The data, in the order of the rows.
    fn outcomes(&self, draw: &[f64]) -> Vec<Outcomes<'_>>;

    /// Writes the whole log likelihood of each of `rows`.
    fn log_likelihoods_of(&self, draw: &[f64], rows: &[usize], out: &mut [f64]);

    /// Appends new data for `rows` to `out`.
    fn replicate(&self, draw: &[f64], rows: &[usize], rng: &mut Stream, out: &mut Vec<f64>);

    /// A draw of the prior, unless that is improper.
    fn draw_prior(&self, rng: &mut Stream) -> Option<Vec<f64>>;

    /// Checks that the prior is proper and that no term lacks a constant, as an evidence needs.
    ///
    /// # Errors
    /// A clause that names the prior or the term at fault.
    fn check_whole(&self) -> Result<(), String>;

    /// The name of any term that is neither a prior nor a row, and may hold data that no row shows.
    fn other_term(&self) -> Option<&str>;
}
