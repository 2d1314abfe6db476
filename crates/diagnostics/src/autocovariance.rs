//! Autocovariances averaged over chains, computed only as far as they are asked for.

use std::cell::RefCell;

use mc_core::simd::inner_product;
use realfft::RealFftPlanner;

/// From this lag on, one transform for all lags is likely to be cheaper than more dot products.
const DIRECT_LAGS: usize = 96;

thread_local! {
    /// Keeps its plans from series to series.
    static PLANNER: RefCell<RealFftPlanner<f64>> = RefCell::default();
}

/// The function t ↦ Σ x[i] x[i + t] / S over all pairs within a chain, for t below the longest of
/// `lengths`. `centred` holds S draws: chains of those lengths end to end, each with mean 0.
pub(crate) fn autocovariance(centred: &[f64], lengths: &[usize]) -> impl FnMut(usize) -> f64 {
    let mut all_lags = None;
    move |lag| {
        let sum = if lag < DIRECT_LAGS {
            let chains = pieces(centred, lengths).filter(|x| x.len() > lag);
            chains
                .map(|x| inner_product(&x[..x.len() - lag], &x[lag..]))
                .sum()
        } else {
            all_lags.get_or_insert_with(|| transform(centred, lengths))[lag]
        };
        sum / centred.len() as f64
    }
}

/// Consecutive slices of these `lengths`.
pub(crate) fn pieces<'a>(
    mut values: &'a [f64],
    lengths: &[usize],
) -> impl Iterator<Item = &'a [f64]> {
    lengths
        .iter()
        .map_while(move |&length| values.split_off(..length))
}

/// Power spectra add, so one inverse transform serves all chains.
fn transform(centred: &[f64], lengths: &[usize]) -> Vec<f64> {
    let padded = (2 * lengths.iter().max().unwrap_or(&1)).next_power_of_two();
    let (forward, inverse) = PLANNER.with_borrow_mut(|planner| {
        (
            planner.plan_fft_forward(padded),
            planner.plan_fft_inverse(padded),
        )
    });
    let (mut spectrum, mut power) = (forward.make_output_vec(), forward.make_output_vec());
    let mut signal = Vec::with_capacity(padded);
    for chain in pieces(centred, lengths) {
        signal.clear();
        signal.extend_from_slice(chain);
        signal.resize(padded, 0.0);
        forward
            .process(&mut signal, &mut spectrum)
            .expect("the buffers fit the plan");
        for (total, term) in power.iter_mut().zip(&spectrum) {
            total.re += term.norm_sqr() / padded as f64;
        }
    }
    inverse
        .process(&mut power, &mut signal)
        .expect("the spectrum is real and fits the plan");
    signal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_lag_matches_the_definition() {
        let mut rng = mc_core::Stream::new(1, 0);
        for lengths in [[256; 3], [131; 3], [20, 256, 131]] {
            let chains =
                lengths.map(|length| (0..length).map(|_| rng.normal()).collect::<Vec<_>>());
            let x = chains.concat();
            let mut at = autocovariance(&x, &lengths);
            for lag in 0..lengths[1] {
                let pairs = chains.iter().flat_map(|x| x.iter().zip(x.iter().skip(lag)));
                let sum: f64 = pairs.map(|(a, b)| a * b).sum();
                assert!((at(lag) - sum / x.len() as f64).abs() < 1e-13);
            }
        }
    }
}
