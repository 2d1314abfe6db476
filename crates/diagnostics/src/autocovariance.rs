//! Autocovariances averaged over chains, computed only as far as they are asked for.

use std::cell::RefCell;

use mc_core::simd::{self, Simd, WithSimd};
use realfft::RealFftPlanner;

/// From this lag on, one transform for all lags is likely to be cheaper than more dot products.
const DIRECT_LAGS: usize = 96;

thread_local! {
    /// Keeps its plans from series to series.
    static PLANNER: RefCell<RealFftPlanner<f64>> = RefCell::default();
}

/// The function t ↦ mean over chains of (1/n) Σ x[i] x[i + t], for t < n = `length`. `centred`
/// holds chains end to end, each with mean 0.
pub(crate) fn autocovariance(centred: &[f64], length: usize) -> impl FnMut(usize) -> f64 {
    let mut all_lags = None;
    move |lag| {
        let sum = if lag < DIRECT_LAGS {
            let chains = centred.chunks_exact(length);
            chains.map(|x| dot(&x[..length - lag], &x[lag..])).sum()
        } else {
            all_lags.get_or_insert_with(|| transform(centred, length))[lag]
        };
        sum / centred.len() as f64
    }
}

/// Power spectra add, so one inverse transform serves all chains.
fn transform(centred: &[f64], length: usize) -> Vec<f64> {
    let padded = (2 * length).next_power_of_two();
    let (forward, inverse) = PLANNER.with_borrow_mut(|planner| {
        (
            planner.plan_fft_forward(padded),
            planner.plan_fft_inverse(padded),
        )
    });
    let (mut spectrum, mut power) = (forward.make_output_vec(), forward.make_output_vec());
    let mut signal = Vec::with_capacity(padded);
    for chain in centred.chunks_exact(length) {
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

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    struct Dot<'a>(&'a [f64], &'a [f64]);
    impl WithSimd for Dot<'_> {
        type Output = f64;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            simd::dot(simd, self.0, self.1)
        }
    }
    simd::dispatch(Dot(a, b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_lag_matches_the_definition() {
        let mut rng = mc_core::Stream::new(1, 0);
        for length in [256, 131] {
            let x: Vec<f64> = (0..3 * length).map(|_| rng.normal()).collect();
            let mut at = autocovariance(&x, length);
            for lag in 0..length {
                let starts = (0..x.len()).filter(|i| i % length + lag < length);
                let sum: f64 = starts.map(|i| x[i] * x[i + lag]).sum();
                assert!((at(lag) - sum / x.len() as f64).abs() < 1e-13);
            }
        }
    }
}
