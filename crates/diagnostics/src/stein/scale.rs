//! The unit in which a discrepancy measures each coordinate.

use ndarray::{ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::Error;

/// The median heuristic looks at no more points than this, evenly spaced.
const MEDIAN_POINTS: usize = 1000;

/// The length ℓⱼ by which coordinate j of the draws is divided, and of the scores multiplied.
///
/// Discrepancies are comparable only on one scale: to compare runs, use `Raw` or `Fixed`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// ℓⱼ = 1.
    Raw,
    /// The coordinate's standard deviation over all draws, unweighted, with divisor n - 1.
    #[default]
    Standardized,
    /// One length for all coordinates: the median distance between distinct draws.
    Median,
    /// A length for each coordinate.
    Fixed(Vec<f64>),
}

impl Scale {
    /// The lengths for the finite draws `x`.
    pub(super) fn lengths(
        self,
        x: ArrayView2<'_, f64>,
        names: &[String],
    ) -> Result<Vec<f64>, Error> {
        let parameters = x.ncols();
        let lengths = match self {
            Self::Raw => vec![1.0; parameters],
            Self::Standardized => x.columns().into_iter().map(deviation).collect(),
            Self::Median => vec![median_distance(x); parameters],
            Self::Fixed(lengths) => {
                if lengths.len() != parameters || !lengths.iter().all(|l| l.is_finite() && *l > 0.0)
                {
                    return Err(Error::Scale { parameters });
                }
                lengths
            }
        };
        match lengths.iter().position(|length| *length == 0.0) {
            Some(column) => Err(Error::Constant {
                name: names[column].clone(),
            }),
            None => Ok(lengths),
        }
    }
}

/// The standard deviation, in a unit whose square neither overflows nor vanishes.
fn deviation(x: ArrayView1<'_, f64>) -> f64 {
    let unit = x.fold(0.0, |most: f64, value| most.max((value - x[0]).abs()));
    if unit == 0.0 {
        return 0.0;
    }
    x.mapv(|value| (value - x[0]) / unit).std(1.0) * unit
}

/// Rejected moves repeat a point, and their zero distances would otherwise take the median.
fn median_distance(x: ArrayView2<'_, f64>) -> f64 {
    let mut rows: Vec<_> = x.outer_iter().collect();
    rows.sort_by(|a, b| a.iter().partial_cmp(b).expect("the draws are finite"));
    rows.dedup();
    let rows: Vec<_> = rows
        .iter()
        .step_by(rows.len().div_ceil(MEDIAN_POINTS))
        .collect();
    let mut distances = Vec::new();
    for (i, a) in rows.iter().enumerate() {
        let from_a = |b: &&ArrayView1<'_, f64>| {
            a.iter()
                .zip(*b)
                .fold(0.0, |sum: f64, (a, b)| sum.hypot(a - b))
        };
        distances.extend(rows[..i].iter().map(from_a));
    }
    if distances.is_empty() {
        0.0
    } else {
        median(&mut distances)
    }
}

/// Reorders `values`, which are not empty.
pub(super) fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    let [low, high] =
        [(count - 1) / 2, count / 2].map(|k| *values.select_nth_unstable_by(k, f64::total_cmp).1);
    low.midpoint(high)
}
