//! A law on the line as a histogram that is fine at every mode.

use mc_core::Stream;

/// The table covers this far on each side of its middle. For the logarithm of a scale, that is 43 powers of ten.
const REACH: f64 = 100.0;
/// The width of a coarse cell. The potential must have no two minima closer than this.
const COARSE: f64 = 0.05;
/// About each mode there are cells of a tenth of its sd, out to ten sds.
const FINE_CELLS: i32 = 100;
const FINE: f64 = 0.1;
/// Each step of the search for a minimum keeps two thirds of the bracket, so these reach rounding.
const SEARCH_STEPS: usize = 70;

/// A density that is constant on each cell, at exp(-U) of the cell's middle.
#[derive(Clone, Debug)]
pub(super) struct Tabulated {
    edges: Vec<f64>,
    potentials: Vec<f64>,
    /// The mass up to the end of each cell.
    masses: Vec<f64>,
    mode: f64,
}

impl Tabulated {
    /// Absent if `potential` has no minimum within reach of `middle`.
    pub(super) fn new(middle: f64, potential: impl Fn(f64) -> f64) -> Option<Self> {
        let potential = |x| {
            Some(potential(x))
                .filter(|value| !value.is_nan())
                .unwrap_or(f64::INFINITY)
        };
        let half = (REACH / COARSE) as i32;
        let mut edges: Vec<f64> = (-half..=half)
            .map(|k| middle + COARSE * f64::from(k))
            .collect();
        let values: Vec<f64> = edges.iter().map(|&x| potential(x)).collect();
        let dips = (1..edges.len() - 1)
            .filter(|&k| values[k] < values[k - 1] && values[k] <= values[k + 1]);
        let modes: Vec<(f64, f64)> = dips
            .map(|k| peak(&potential, edges[k - 1], edges[k + 1]))
            .collect();
        let weight = |&(mode, sd): &(f64, f64)| sd.ln() - potential(mode);
        let &(mode, _) = modes
            .iter()
            .max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
        for (mode, sd) in &modes {
            edges.extend((-FINE_CELLS..=FINE_CELLS).map(|k| mode + FINE * sd * f64::from(k)));
        }
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        let potentials: Vec<f64> = edges
            .windows(2)
            .map(|ends| potential(0.5 * (ends[0] + ends[1])))
            .collect();
        let least = potentials.iter().copied().fold(f64::INFINITY, f64::min);
        let masses = edges
            .windows(2)
            .zip(&potentials)
            .scan(0.0, |sum, (ends, value)| {
                *sum += (ends[1] - ends[0]) * (least - value).exp();
                Some(*sum)
            });
        Some(Self {
            masses: masses.collect(),
            edges,
            potentials,
            mode,
        })
    }

    /// The mode that holds the most mass.
    pub(super) fn mode(&self) -> f64 {
        self.mode
    }

    pub(super) fn draw(&self, rng: &mut Stream) -> f64 {
        let (total, earlier) = self.masses.split_last().expect("there are cells");
        let mass = total * rng.uniform();
        let cell = earlier.partition_point(|&below| below <= mass);
        self.edges[cell] + (self.edges[cell + 1] - self.edges[cell]) * rng.uniform()
    }

    /// Minus the log of the histogram's density at `x`, up to a constant.
    pub(super) fn potential(&self, x: f64) -> f64 {
        let cell = self.edges.partition_point(|&edge| edge <= x);
        self.potentials[cell.clamp(1, self.potentials.len()) - 1]
    }
}

/// The minimum of `potential` between `low` and `high`, and about the sd of the mode there.
fn peak(potential: &impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> (f64, f64) {
    for _ in 0..SEARCH_STEPS {
        let third = (high - low) / 3.0;
        if potential(low + third) < potential(high - third) {
            high -= third;
        } else {
            low += third;
        }
    }
    let floor = potential(low);
    let mut reaches = (0..SEARCH_STEPS as i32).map(|halvings| 0.5_f64.powi(halvings));
    let sd =
        reaches.find(|reach| potential(low + reach) + potential(low - reach) - 2.0 * floor < 2.0);
    (low, sd.unwrap_or(COARSE))
}
