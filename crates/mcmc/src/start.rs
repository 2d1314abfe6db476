//! Starting points that are spread out, but not absurd.

use mc_core::{LogDensity, Start};

/// Points compared for each chain.
const CANDIDATES: usize = 24;
/// A candidate is absurd if it falls short of the best by this many times what the third best does.
const ABSURD: f64 = 100.0;

/// A random start for each chain, uniform on (-2, 2) in each of `dimension` coordinates, passing over
/// points where `target` is not finite or is orders of magnitude worse than at other such points.
///
/// Those lie where a recursion explodes or a variance vanishes, and a chain may never find its way
/// out. All other points are equally likely, so separate modes can still show up in R-hat.
pub fn dispersed<T: LogDensity + Sync + ?Sized>(target: &T, dimension: usize) -> Start<'_> {
    Start::random(move |rng| {
        let draw = |_| {
            let point: Vec<f64> = (0..dimension).map(|_| 4.0 * rng.uniform() - 2.0).collect();
            let fits = target
                .dimension()
                .is_none_or(|expected| expected == dimension);
            (
                if fits {
                    target.log_density(&point)
                } else {
                    f64::NAN
                },
                point,
            )
        };
        let mut candidates: Vec<_> = (0..CANDIDATES).map(draw).collect();
        let mut best: Vec<f64> = candidates
            .iter()
            .map(|(value, _)| *value)
            .filter(|value| value.is_finite())
            .collect();
        best.sort_by(|a, b| b.total_cmp(a));
        best.truncate(3);
        let floor = best.first().zip(best.last()).map_or(0.0, |(first, third)| {
            first - ABSURD * (first - third + dimension as f64)
        });
        let chosen = candidates
            .iter()
            .position(|(value, _)| value.is_finite() && *value >= floor);
        // With no finite candidate, the kernel refuses the first and the driver asks again.
        candidates.swap_remove(chosen.unwrap_or(0)).1
    })
}
