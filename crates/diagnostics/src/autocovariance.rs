//! Autocovariances averaged over chains, computed only as far as they are asked for.

use mc_core::simd::{self, Simd, WithSimd};
use realfft::RealFftPlanner;

/// From this lag on, one transform for all lags is likely to be cheaper than more dot products.
const DIRECT_LAGS: usize = 96;

/// Buffers and plans, reused from series to series.
#[derive(Default)]
pub(crate) struct Autocovariance {
    planner: RealFftPlanner<f64>,
    /// Every lag of the current series, once it has been transformed.
    all_lags: Vec<f64>,
}

impl Autocovariance {
    /// The function t ↦ mean over chains of (1/n) Σ x[i] x[i + t], for t < n = `length`.
    /// `centred` holds chains end to end, each with mean 0.
    pub(crate) fn of(&mut self, centred: &[f64], length: usize) -> impl FnMut(usize) -> f64 {
        self.all_lags.clear();
        move |lag| {
            let sum = if lag < DIRECT_LAGS {
                let chains = centred.chunks_exact(length);
                chains.map(|x| dot(&x[..length - lag], &x[lag..])).sum()
            } else {
                if self.all_lags.is_empty() {
                    self.transform(centred, length);
                }
                self.all_lags[lag]
            };
            sum / centred.len() as f64
        }
    }

    /// Power spectra add, so one inverse transform serves all chains.
    fn transform(&mut self, centred: &[f64], length: usize) {
        let padded = (2 * length).next_power_of_two();
        let forward = self.planner.plan_fft_forward(padded);
        let mut spectrum = forward.make_output_vec();
        let mut power = forward.make_output_vec();
        let signal = &mut self.all_lags;
        for chain in centred.chunks_exact(length) {
            signal.clear();
            signal.extend_from_slice(chain);
            signal.resize(padded, 0.0);
            forward
                .process(signal, &mut spectrum)
                .expect("the buffers fit the plan");
            for (total, term) in power.iter_mut().zip(&spectrum) {
                total.re += term.norm_sqr() / padded as f64;
            }
        }
        let inverse = self.planner.plan_fft_inverse(padded);
        inverse
            .process(&mut power, signal)
            .expect("the spectrum is real and fits the plan");
    }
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
        let mut autocovariance = Autocovariance::default();
        for length in [256, 131] {
            let x: Vec<f64> = (0..3 * length).map(|_| rng.normal()).collect();
            let mut at = autocovariance.of(&x, length);
            for lag in 0..length {
                let starts = (0..x.len()).filter(|i| i % length + lag < length);
                let sum: f64 = starts.map(|i| x[i] * x[i + lag]).sum();
                assert!((at(lag) - sum / x.len() as f64).abs() < 1e-13);
            }
        }
    }
}
