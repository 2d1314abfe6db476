//! Diagnostics of single chains, and of many short ones.

use std::collections::BTreeMap;

use mc_core::simd::inner_product;
use ndarray::{Array1, ArrayView1, Axis};

use crate::autocovariance::{autocovariance, pieces};
use crate::{Note, Trace};

/// The draws less their mean, in units of their range, so that no square overflows or vanishes.
pub(crate) fn centred(draws: impl Iterator<Item = f64>) -> Result<Vec<f64>, Note> {
    let mut values: Vec<f64> = draws.collect();
    let origin = *values.first().ok_or(Note::TooShort)?;
    values.iter_mut().for_each(|x| *x -= origin);
    if values.iter().any(|x| !x.is_finite()) {
        return Err(Note::NonFinite);
    }
    let reach = values.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    if reach == 0.0 {
        return Err(Note::Constant);
    }
    values.iter_mut().for_each(|x| *x /= reach);
    let mean = crate::split::mean(&values);
    values.iter_mut().for_each(|x| *x -= mean);
    Ok(values)
}

/// ρ(t) = Σ (xᵢ - x̄)(xᵢ₊ₜ - x̄) / Σ (xᵢ - x̄)² for t = 0, 1, ..., `lags`, or as far as the chain goes.
///
/// # Errors
/// If the chain is empty, constant or not finite.
pub fn autocorrelation(chain: ArrayView1<'_, f64>, lags: usize) -> Result<Vec<f64>, Note> {
    let values = centred(chain.iter().copied())?;
    let lengths = [values.len()];
    let mut covariance = autocovariance(&values, &lengths);
    let variance = covariance(0);
    Ok((0..=lags.min(values.len() - 1))
        .map(|lag| covariance(lag) / variance)
        .collect())
}

/// E-BFMI, Σ (Eᵢ - Eᵢ₋₁)² / Σ (Eᵢ - Ē)², of one Hamiltonian chain's energies. Below 0.3, the chain
/// crosses energy levels too slowly to reach the tails.
///
/// # Errors
/// If the energies are missing, constant or not finite.
pub fn energy_bfmi(energies: ArrayView1<'_, f64>) -> Result<f64, Note> {
    let values = centred(energies.iter().copied())?;
    Ok(values
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).powi(2))
        .sum::<f64>()
        / inner_product(&values, &values))
}

/// Geweke's z: the mean of a chain's first tenth less that of its last half, over the standard error
/// of that difference. It is about standard normal for a stationary chain.
///
/// # Errors
/// If either part has fewer than 12 draws, or is constant or not finite.
pub fn geweke(chain: ArrayView1<'_, f64>) -> Result<f64, Note> {
    let part =
        |draws: std::ops::Range<usize>| Trace::new(&[chain.slice_axis(Axis(0), draws.into())]);
    let (first, last) = (
        part(0..chain.len() / 10)?,
        part(chain.len() / 2..chain.len())?,
    );
    Ok((first.mean() - last.mean()) / first.mcse_mean()?.hypot(last.mcse_mean()?))
}

/// Nested R-hat, for many short chains, of which one draw each is enough. Chains with the same label
/// in `groups` must share a starting point.
///
/// It is √(1 + B / W), where B is the variance of the groups' means, and W the mean over groups of
/// the variance between their chains plus that within them.
///
/// # Errors
/// [`Note::BadArgument`] unless there are two groups or more, of equal size, and a label for each
/// chain. Otherwise, if the draws are too few, constant or not finite.
pub fn nested_rhat(chains: &[ArrayView1<'_, f64>], groups: &[usize]) -> Result<f64, Note> {
    let mut members: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    groups
        .iter()
        .enumerate()
        .for_each(|(chain, &group)| members.entry(group).or_default().push(chain));
    if groups.len() != chains.len()
        || members.len() < 2
        || members
            .values()
            .any(|group| group.len() * members.len() != chains.len())
    {
        return Err(Note::BadArgument);
    }
    let length = chains.iter().map(|chain| chain.len()).min().unwrap_or(0);
    if length * chains.len() < 2 * members.len() {
        return Err(Note::TooShort);
    }
    let values = centred(chains.iter().flatten().copied())?;
    let chains: Vec<_> = pieces(
        &values,
        &chains.iter().map(|chain| chain.len()).collect::<Vec<_>>(),
    )
    .collect();
    let moments = |values: ArrayView1<'_, f64>| {
        (
            values.sum() / values.len() as f64,
            if values.len() > 1 {
                values.var(1.0)
            } else {
                0.0
            },
        )
    };
    // The mean of the parts, the variance of their means, and the mean of their variances.
    let pool = |parts: Vec<(f64, f64)>| {
        let (means, variances): (Vec<f64>, Vec<f64>) = parts.into_iter().unzip();
        (
            moments(Array1::from(means).view()),
            crate::split::mean(&variances),
        )
    };
    let group = |members: &Vec<usize>| {
        let chain = |&chain: &usize| moments(ndarray::aview1(chains[chain]));
        let ((mean, between), within) = pool(members.iter().map(chain).collect());
        (mean, between + within)
    };
    let ((_, between), within) = pool(members.values().map(group).collect());
    Some((1.0 + between / within).sqrt())
        .filter(|rhat| rhat.is_finite())
        .ok_or(Note::Stuck)
}
