//! A mixture for a cloud of points, found by splitting clusters while that pays (as in X-means: Pelleg and Moore, 2000).

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};

use super::component::{Component, centred};

const MOST_CLUSTERS: usize = 12;
/// Rounds in which points choose the nearer half of a split, and in which all components are then fitted together.
const SPLIT_ROUNDS: usize = 4;
const JOINT_ROUNDS: usize = 3;
/// Points lie under Student's law with these degrees of freedom while they are clustered, so a stray one counts little.
const DEGREES: f64 = 10.0;

/// Distinct points, each with the number of times it occurs.
struct Cloud {
    points: Array2<f64>,
    weights: Vec<f64>,
}

/// Components with their shares.
type Parts = Vec<(f64, Component)>;

impl Cloud {
    /// Resampling and rejections leave equal points side by side.
    fn distinct(points: ArrayView2<'_, f64>) -> Self {
        let (mut places, mut weights) = (Vec::<usize>::new(), Vec::new());
        for place in 0..points.nrows() {
            match weights.last_mut() {
                Some(weight) if points.row(place) == points.row(place - 1) => *weight += 1.0,
                _ => {
                    places.push(place);
                    weights.push(1.0);
                }
            }
        }
        Self {
            points: points.select(Axis(0), &places),
            weights,
        }
    }

    fn part(&self, keeps: impl Fn(usize) -> bool) -> Self {
        let places: Vec<usize> = (0..self.weights.len()).filter(|&i| keeps(i)).collect();
        Self {
            points: self.points.select(Axis(0), &places),
            weights: places.iter().map(|&i| self.weights[i]).collect(),
        }
    }

    /// The fewest distinct points that tell a shape.
    fn fewest(&self) -> usize {
        10 + 3 * self.points.ncols()
    }

    fn mass(&self) -> f64 {
        self.weights.iter().sum()
    }

    fn fit(&self) -> Option<Component> {
        Component::fit(self.points.view(), &self.weights)
    }

    /// Each point's log density under `component` times its `share`, up to a constant.
    fn scores(&self, share: f64, component: &Component) -> Array1<f64> {
        let degrees = DEGREES + self.points.ncols() as f64;
        let power = 0.5 * (degrees + self.points.ncols() as f64);
        let height = share.ln() - component.log_volume;
        let distances = component.distances(self.points.view());
        distances.mapv(|distance| height - power * (distance / degrees).ln_1p())
    }

    /// The sides of a first cut: by the best threshold along the longest axis of the standardised points, and along
    /// the single coordinate that falls apart most clearly.
    fn cuts(&self) -> Vec<Vec<bool>> {
        let (_, scaled) = centred(self.points.view(), &vec![1.0; self.weights.len()]);
        let scaled = &scaled / &scaled.map_axis(Axis(0), |own| own.dot(&own).sqrt());
        let mut axis = scaled.row(0).to_owned();
        for _ in 0..8 {
            axis = scaled.t().dot(&scaled.dot(&axis));
            axis /= axis.dot(&axis).sqrt();
        }
        let cut = |values: Vec<f64>| {
            let (clearness, threshold) = best_threshold(&values, self.fewest());
            let sides: Vec<bool> = values.iter().map(|&value| value > threshold).collect();
            (clearness, sides)
        };
        let columns = scaled.columns().into_iter().map(|own| cut(own.to_vec()));
        let clearest = columns.max_by(|a, b| a.0.total_cmp(&b.0));
        let longest = cut(scaled.dot(&axis).to_vec());
        clearest
            .into_iter()
            .chain([longest])
            .map(|own| own.1)
            .collect()
    }

    /// The two halves that begin at `sides`, and what they gain in log likelihood over `whole`.
    fn refine(&self, mut sides: Vec<bool>, whole: f64) -> Option<(f64, [(Self, Component); 2])> {
        let mut found = None;
        for _ in 0..SPLIT_ROUNDS {
            let [low, high] = [false, true].map(|side| {
                let half = self.part(|i| sides[i] == side);
                let component = (half.weights.len() >= self.fewest()).then(|| half.fit())??;
                Some((half, component))
            });
            let Some(halves) = low.zip(high).map(<[_; 2]>::from) else {
                break;
            };
            let [low, high] =
                (halves.each_ref()).map(|own| self.scores(own.0.mass() / self.mass(), &own.1));
            let pairs = low.iter().zip(&high);
            let both: f64 = (pairs
                .clone()
                .map(|(a, b)| a.max(*b) + (-(a - b).abs()).exp().ln_1p()))
            .sum();
            found = Some((both - whole, halves));
            let next: Vec<bool> = pairs.map(|(a, b)| b > a).collect();
            if next == sides || both - whole < 0.25 * self.penalty() {
                break;
            }
            sides = next;
        }
        found
    }

    /// What a second component must gain: 1.5 for each of its numbers, between Akaike's rule and Schwarz's.
    fn penalty(&self) -> f64 {
        let dimension = self.points.ncols() as f64;
        6.0 + 0.75 * dimension * (dimension + 3.0)
    }

    fn split(&self, component: &Component) -> Option<[(Self, Component); 2]> {
        if self.weights.len() < 2 * self.fewest() {
            return None;
        }
        let whole = self.scores(1.0, component).sum();
        let tried = self
            .cuts()
            .into_iter()
            .filter_map(|sides| self.refine(sides, whole));
        let (gain, halves) = tried.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (gain > self.penalty()).then_some(halves)
    }

    /// One round of expectation and maximisation, which mends the edges that hard cuts leave.
    fn refit(&self, parts: &Parts) -> Parts {
        let scores: Vec<_> = (parts.iter().map(|own| self.scores(own.0, &own.1))).collect();
        let mut shares =
            Array2::from_shape_fn((self.weights.len(), parts.len()), |(i, k)| scores[k][i]);
        for mut own in shares.rows_mut() {
            let most = own.fold(f64::NEG_INFINITY, |most, score| score.max(most));
            own.mapv_inplace(|score| (score - most).exp());
            own /= own.sum();
        }
        let refitted = parts.iter().zip(shares.columns()).map(|(before, shares)| {
            let weighted = Self {
                points: self.points.clone(),
                weights: (&shares * &aview1(&self.weights)).to_vec(),
            };
            let own = weighted.part(|i| shares[i] > 0.01);
            let component = (shares.sum() >= self.fewest() as f64).then(|| own.fit());
            match component.flatten() {
                Some(component) => (own.mass() / self.mass(), component),
                None => before.clone(),
            }
        });
        refitted.collect()
    }
}

/// The share of the variance of `values`, whose mean is 0, that the best threshold explains, and that threshold. At
/// least `fewest` lie on each side.
fn best_threshold(values: &[f64], fewest: usize) -> (f64, f64) {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let (count, squares) = (sorted.len(), aview1(values).dot(&aview1(values)));
    let (mut sum, mut best) = (0.0, (0.0, 0.0));
    for (below, &value) in (1..=count - fewest).zip(&sorted) {
        sum += value;
        let explained = sum * sum * count as f64 / (below * (count - below)) as f64 / squares;
        if below >= fewest && explained > best.0 {
            best = (explained, value);
        }
    }
    best
}

/// Components for `points`, with their shares. Absent if a coordinate does not vary.
pub(super) fn fit(points: ArrayView2<'_, f64>) -> Option<Parts> {
    let all = Cloud::distinct(points);
    let mut open = std::collections::VecDeque::from([(all.part(|_| true), all.fit()?)]);
    let mut parts = Parts::new();
    while let Some((cloud, component)) = open.pop_front() {
        let has_room = parts.len() + open.len() + 2 <= MOST_CLUSTERS;
        match has_room.then(|| cloud.split(&component)).flatten() {
            Some(halves) => open.extend(halves),
            None => parts.push((cloud.mass() / all.mass(), component)),
        }
    }
    if parts.len() > 1 {
        for _ in 0..JOINT_ROUNDS {
            parts = all.refit(&parts);
        }
    }
    Some(parts)
}
