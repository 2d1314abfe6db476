//! Starting points that are spread out, but not absurd.

use mc_core::{LogDensity, Start, Stream};

/// Points compared for each chain.
const CANDIDATES: usize = 24;
/// A candidate is absurd if it falls short of the best by this many times what the third best does.
const ABSURD: f64 = 100.0;
/// Draws of the prior are preferred only if the best of the others falls short by this many times as much.
const FAR_MORE_ABSURD: f64 = 1e4;
/// Beyond this many coordinates, neighbours leave the prior's draw together.
const MOST_TRIALS: usize = 256;

/// A random start for each chain, uniform on (-2, 2) in each of `dimension` coordinates, passing over
/// points where `target` is not finite or is orders of magnitude worse than at other such points.
///
/// Those lie where a recursion explodes or a variance vanishes, and a chain may never find its way
/// out. All other points are equally likely, so separate modes can still show up in R-hat.
pub fn dispersed<T: LogDensity + Sync + ?Sized>(target: &T, dimension: usize) -> Start<'_> {
    Start::random(move |rng| Candidates::near_zero(target, dimension, rng).choose())
}

/// As [`dispersed`], but at a point from `draw_prior` where those are better by far, as they are for data on quite
/// another scale than 1.
pub fn dispersed_or_prior<'a, T: LogDensity + Sync + ?Sized>(
    target: &'a T,
    dimension: usize,
    draw_prior: impl Fn(&mut Stream) -> Option<Vec<f64>> + Send + Sync + 'a,
) -> Start<'a> {
    Start::random(move |rng| {
        let usual = Candidates::near_zero(target, dimension, rng);
        // A copy of the stream, so that the other starts do not depend on whether there is a prior.
        let mut rng = rng.clone();
        let draws = (0..CANDIDATES).filter_map(|_| draw_prior(&mut rng));
        let from_prior = Candidates::new(draws.map(|point| (target.log_density(&point), point)));
        let best = usual.best.first().copied().unwrap_or(f64::NEG_INFINITY);
        match from_prior.floor(FAR_MORE_ABSURD) {
            Some(floor) if best < floor => from_prior.choose_and_scatter(target, &mut rng),
            _ => usual.choose(),
        }
    })
}

/// Points, each with its log density.
struct Candidates {
    all: Vec<(f64, Vec<f64>)>,
    /// The three highest finite log densities, falling.
    best: Vec<f64>,
}

impl Candidates {
    fn new(all: impl Iterator<Item = (f64, Vec<f64>)>) -> Self {
        let all = Vec::from_iter(all);
        let mut best = Vec::from_iter(
            all.iter()
                .map(|own| own.0)
                .filter(|value| value.is_finite()),
        );
        best.sort_by(|a, b| b.total_cmp(a));
        best.truncate(3);
        Self { all, best }
    }

    fn near_zero<T: LogDensity + ?Sized>(target: &T, dimension: usize, rng: &mut Stream) -> Self {
        let fits = target
            .dimension()
            .is_none_or(|expected| expected == dimension);
        Self::new((0..CANDIDATES).map(|_| {
            let point: Vec<f64> = (0..dimension).map(|_| rng.near_zero()).collect();
            (
                if fits {
                    target.log_density(&point)
                } else {
                    f64::NAN
                },
                point,
            )
        }))
    }

    /// The log density that falls short of the best by `times` what the third best does.
    fn floor(&self, times: f64) -> Option<f64> {
        let (first, third) = (self.best.first()?, self.best.last()?);
        Some(first - times * (first - third + self.all[0].1.len() as f64))
    }

    /// As [`choose`](Self::choose), with those coordinates put back in (-2, 2) for which that is not absurd. A narrow prior
    /// would otherwise start every chain in one basin, and hide from R-hat a mode that the data prefer.
    fn choose_and_scatter<T: LogDensity + ?Sized>(self, target: &T, rng: &mut Stream) -> Vec<f64> {
        let (floor, mut point) = (self.floor(ABSURD).unwrap_or(0.0), self.choose());
        let length = point.len().div_ceil(MOST_TRIALS).max(1);
        for first in (0..point.len()).step_by(length) {
            let mut trial = point.clone();
            trial[first..]
                .iter_mut()
                .take(length)
                .for_each(|value| *value = rng.near_zero());
            if (floor..f64::INFINITY).contains(&target.log_density(&trial)) {
                point = trial;
            }
        }
        point
    }

    fn choose(mut self) -> Vec<f64> {
        let floor = self.floor(ABSURD).unwrap_or(0.0);
        let chosen = self
            .all
            .iter()
            .position(|(value, _)| value.is_finite() && *value >= floor);
        // With no finite candidate, the kernel refuses the first and the driver asks again.
        self.all.swap_remove(chosen.unwrap_or(0)).1
    }
}
