//! The shape of each chain's draws, for plots: densities and rank histograms.

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use crate::Note;

const GRID: usize = 128;
/// Draws with at most this many distinct values, each often repeated, count as discrete.
const LEVELS: usize = 32;

/// Each chain's density on shared points. See [`density`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Density {
    /// An even grid, or the distinct values if `discrete`.
    pub points: Vec<f64>,
    /// For each chain, the share of its draws at each point. On a grid, divide by the spacing for
    /// a density. The shares fall short of 1 by what lies in far tails beyond the grid.
    pub shares: Vec<Vec<f64>>,
    /// Whether the shares are counted and not smoothed.
    pub discrete: bool,
}

/// Every draw with its chain, in increasing order.
fn pooled(chains: &[ArrayView1<'_, f64>]) -> Result<Vec<(f64, usize)>, Note> {
    if chains.is_empty() || chains.iter().any(|chain| chain.len() < 2) {
        return Err(Note::TooShort);
    }
    let mut draws: Vec<_> = (chains.iter().enumerate())
        .flat_map(|(index, chain)| chain.iter().map(move |&value| (value, index)))
        .collect();
    draws.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    match draws[draws.len() - 1].0 - draws[0].0 {
        0.0 => Err(Note::Constant),
        range if range.is_finite() => Ok(draws),
        _ => Err(Note::NonFinite),
    }
}

/// Estimates each chain's density with a Gaussian kernel of width 0.9 min(sd, IQR / 1.34) n^(-1/5).
///
/// The kernel is reflected at the ends of the grid, so no mass crosses a bound. Far outliers are
/// left off the grid, and a few repeated values are counted instead of smoothed.
///
/// ```
/// let coin = ndarray::Array1::from_shape_fn(100, |draw| f64::from(draw % 4 == 0));
/// assert_eq!(diagnostics::density(&[coin.view()]).unwrap().shares, [[0.75, 0.25]]);
/// ```
///
/// # Errors
/// If the draws are constant or not finite, or a chain has fewer than two.
pub fn density(chains: &[ArrayView1<'_, f64>]) -> Result<Density, Note> {
    let draws = pooled(chains)?;
    let levels = || draws.chunk_by(|a, b| a.0 == b.0);
    let count = levels().count();
    if count <= LEVELS.min(draws.len() / 4) {
        let mut shares = vec![vec![0.0; count]; chains.len()];
        for (level, ties) in levels().enumerate() {
            ties.iter().for_each(|draw| shares[draw.1][level] += 1.0);
        }
        for (shares, chain) in shares.iter_mut().zip(chains) {
            shares
                .iter_mut()
                .for_each(|share| *share /= chain.len() as f64);
        }
        let points = levels().map(|ties| ties[0].0).collect();
        return Ok(Density {
            points,
            shares,
            discrete: true,
        });
    }
    let (last, tail) = (draws.len() - 1, draws.len() / 50);
    let (mut low, mut high) = (draws[0].0, draws[last].0);
    let margin = (draws[last - tail].0 - draws[tail].0) / 2.0;
    if margin > 0.0 {
        low = low.max(draws[tail].0 - margin);
        high = high.min(draws[last - tail].0 + margin);
    }
    // In units of the grid's cells, neither the scale nor the origin matters.
    let mut cells = vec![Vec::new(); chains.len()];
    for &(value, chain) in draws.iter().filter(|draw| (low..=high).contains(&draw.0)) {
        cells[chain].push((value - low) / (high - low) * GRID as f64);
    }
    Ok(Density {
        points: (0..GRID)
            .map(|cell| low + (cell as f64 + 0.5) / GRID as f64 * (high - low))
            .collect(),
        shares: (cells.iter().zip(chains))
            .map(|(cells, chain)| smooth(cells, chain.len()))
            .collect(),
        discrete: false,
    })
}

/// The smoothed share of `total` draws in each cell, from the `sorted` positions on the grid.
fn smooth(sorted: &[f64], total: usize) -> Vec<f64> {
    let mut shares = vec![0.0; GRID];
    if sorted.is_empty() {
        return shares;
    }
    let n = sorted.len() as f64;
    let mean = sorted.iter().sum::<f64>() / n;
    let sd = (sorted.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / n).sqrt();
    let quartiles = sorted[sorted.len() * 3 / 4] - sorted[sorted.len() / 4];
    let width = (0.9 * sd.min(quartiles / 1.34) * libm::pow(n, -0.2)).max(0.5);
    let reach = (4.0 * width).ceil() as isize;
    let kernel: Vec<f64> = (-reach..=reach)
        .map(|step| libm::exp(-0.5 * (step * step) as f64 / (width * width)))
        .collect();
    let unit = 1.0 / (kernel.iter().sum::<f64>() * total as f64);
    let cell = |position: &f64| (*position as usize).min(GRID - 1) as isize;
    for group in sorted.chunk_by(|a, b| cell(a) == cell(b)) {
        for (step, weight) in (-reach..).zip(&kernel) {
            let target = (cell(&group[0]) + step).rem_euclid(2 * GRID as isize) as usize;
            shares[target.min(2 * GRID - 1 - target)] += group.len() as f64 * weight * unit;
        }
    }
    shares
}

/// For each chain, the share of its draws in each of `bins` equal ranges of the pooled ranks.
///
/// Chains that agree have about 1 / `bins` everywhere. Equal draws are spread evenly over the
/// ranks that they share, so this holds for discrete parameters too.
///
/// ```
/// let (low, high) = (ndarray::array![1.0, 2.0], ndarray::array![3.0, 4.0]);
/// let shares = diagnostics::rank_histogram(&[low.view(), high.view()], 2).unwrap();
/// assert_eq!(shares, [[1.0, 0.0], [0.0, 1.0]]);
/// ```
///
/// # Errors
/// As [`density`], and if there are more bins than draws.
pub fn rank_histogram(chains: &[ArrayView1<'_, f64>], bins: usize) -> Result<Vec<Vec<f64>>, Note> {
    let draws = pooled(chains)?;
    if bins > draws.len() {
        return Err(Note::TooShort);
    }
    let mut shares = vec![vec![0.0; bins]; chains.len()];
    let position = |rank: usize| rank as f64 * bins as f64 / draws.len() as f64;
    let mut rank = 0;
    for ties in draws.chunk_by(|a, b| a.0 == b.0) {
        let (from, to) = (position(rank), position(rank + ties.len()));
        rank += ties.len();
        let covered = from as usize..(to.ceil() as usize).min(bins);
        for &(_, chain) in ties {
            for bin in covered.clone() {
                let overlap = to.min(bin as f64 + 1.0) - from.max(bin as f64);
                shares[chain][bin] += overlap / (to - from) / chains[chain].len() as f64;
            }
        }
    }
    Ok(shares)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array1, array};

    #[test]
    fn densities_match_closed_forms_at_any_scale_and_origin() {
        let mut rng = mc_core::Stream::new(1, 0);
        let normal = Array1::from_shape_fn(200_000, |_| rng.normal());
        for (origin, scale) in [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-200), (0.0, 1e200)] {
            // The half-normal is highest at its bound, where an unreflected kernel gives half.
            for (values, height) in [(normal.clone(), 0.3989), (normal.mapv(f64::abs), 0.7979)] {
                let found = density(&[(values * scale + origin).view()]).unwrap();
                let spacing = (found.points[1] - found.points[0]) / scale;
                for (point, share) in found.points.iter().zip(&found.shares[0]) {
                    let z = (point - origin) / scale;
                    assert!((share / spacing - height * (-z * z / 2.0).exp()).abs() < 0.025);
                }
            }
        }
    }

    #[test]
    fn ties_do_not_make_agreeing_chains_look_uneven() {
        let (a, b) = (array![0.0, 0.0, 1.0], array![1.0, 0.0, -0.0, 0.0, 1.0, 0.0]);
        let shares = rank_histogram(&[a.view(), b.view()], 5).unwrap();
        assert!(
            shares
                .concat()
                .iter()
                .all(|share| (share - 0.2).abs() < 1e-12)
        );
    }

    #[test]
    fn shapeless_draws_give_their_reason() {
        for (values, note) in [
            (array![1.0], Note::TooShort),
            (array![1.0, 1.0], Note::Constant),
            (array![1.0, f64::NAN, 2.0], Note::NonFinite),
            (array![f64::MIN, f64::MAX], Note::NonFinite),
        ] {
            assert_eq!(density(&[values.view()]), Err(note));
            assert_eq!(rank_histogram(&[values.view()], 1), Err(note));
        }
    }
}
