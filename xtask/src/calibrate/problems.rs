//! Seeded regression problems.

use anyhow::Result;
use formats::Table;
use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma, Poisson};
use ndarray::Array2;
use regression::{Family, Regression, Spec};

const FAMILIES: [Family; 5] = [
    Family::Logistic,
    Family::Linear,
    Family::Poisson,
    Family::NegativeBinomial,
    Family::Softmax,
];
const CLASSES: usize = 3;

/// What a table is simulated from.
pub(super) struct Problem {
    family: Family,
    pub(super) rows: usize,
    /// Normal predictors.
    columns: usize,
    /// Between neighbouring columns.
    correlation: f64,
    /// Columns' units range over this many powers of ten either way.
    decades: f64,
    /// A low one makes events, counts or classes rare.
    intercept: f64,
    /// Further 0/1 predictors, each set in 3 to 30 rows.
    flags: usize,
    /// Whether the response is 0 wherever the first flag is set.
    separated: bool,
    rng: Stream,
}

fn log_uniform(low: f64, high: f64, rng: &mut Stream) -> f64 {
    low * (high / low).powf(rng.uniform())
}

impl Problem {
    /// The families take turns, and all else is drawn from the problem's number.
    pub(super) fn varied(number: u64) -> Self {
        let mut rng = Stream::new(number, u64::MAX);
        let family = FAMILIES[number as usize % FAMILIES.len()];
        let rows = log_uniform(300.0, 30_000.0, &mut rng) as usize;
        let most = if family == Family::Softmax {
            15.0
        } else {
            30.0
        };
        let predictors = log_uniform(1.0, most, &mut rng) as usize;
        let flags = rng.below(4).min(predictors - 1);
        // At least about twenty events.
        let rarest = (20.0 / rows as f64).ln().max(-5.0);
        Self {
            family,
            rows,
            columns: predictors - flags,
            correlation: [0.0, 0.5, 0.9, 0.99][rng.below(4)],
            decades: [0.0, 1.0, 3.0][rng.below(3)],
            intercept: [1.0, 0.0, rarest / 2.0, rarest][rng.below(4)],
            flags,
            separated: rng.below(3) == 0 && flags > 0 && family != Family::Linear,
            rng,
        }
    }

    /// A small table whose posterior is nearly normal.
    pub(super) fn regular(number: u64) -> Self {
        let mut rng = Stream::new(number, u64::MAX - 1);
        Self {
            family: FAMILIES[number as usize % FAMILIES.len()],
            rows: 300 + rng.below(500),
            columns: 1 + rng.below(4),
            correlation: 0.5,
            decades: 1.0,
            intercept: 0.5,
            flags: 0,
            separated: false,
            rng,
        }
    }

    /// A small table with a handful of events, so that the intercept has a long left tail.
    pub(super) fn skewed(number: u64) -> Self {
        let mut rng = Stream::new(number, u64::MAX - 2);
        let rows = 200 + rng.below(300);
        Self {
            family: [Family::Logistic, Family::Poisson][rng.below(2)],
            rows,
            columns: 1,
            intercept: (log_uniform(2.0, 6.0, &mut rng) / rows as f64).ln(),
            rng,
            ..Self::regular(number)
        }
    }

    pub(super) fn model(&self) -> Result<Regression> {
        let (rng, width) = (&mut self.rng.clone(), self.columns + self.flags);
        let mut values = Array2::zeros((self.rows, 1 + width));
        for mut row in values.rows_mut() {
            let mut x = rng.normal();
            for column in 1..=self.columns {
                row[column] = x;
                x = self.correlation * x + (1.0 - self.correlation.powi(2)).sqrt() * rng.normal();
            }
        }
        for column in self.columns + 1..=width {
            for _ in 0..log_uniform(3.0, 31.0, rng) as usize {
                values[[rng.below(self.rows), column]] = 1.0;
            }
        }
        let slopes = Array2::from_shape_fn((CLASSES - 1, 1 + width), |(_, column)| {
            rng.normal()
                * if column > self.columns {
                    1.0
                } else {
                    0.7 / (self.columns as f64).sqrt()
                }
        });
        // A response that never varies cannot be fitted.
        while values.column(0).iter().all(|y| *y == 0.0) {
            for mut row in values.rows_mut() {
                if !(self.separated && row[self.columns + 1] == 1.0) {
                    let eta = slopes.dot(&row) + self.intercept;
                    row[0] = self.response([eta[0], eta[1]], rng)?;
                }
            }
        }
        for column in 1..=self.columns {
            let unit = 10_f64.powf(self.decades * (2.0 * rng.uniform() - 1.0));
            let origin = self.decades * rng.normal();
            values
                .column_mut(column)
                .mapv_inplace(|x| unit * (x + origin));
        }
        let names = ["y".to_owned()]
            .into_iter()
            .chain((1..=width).map(|column| format!("x{column}")));
        let table = Table::from_matrix(names.collect::<Vec<_>>(), values)?;
        Ok(Regression::new(table, &Spec::new(self.family, "y"))?)
    }

    fn response(&self, eta: [f64; CLASSES - 1], rng: &mut Stream) -> Result<f64> {
        let [first, second] = eta.map(f64::exp);
        Ok(match self.family {
            Family::Linear => eta[0] + rng.normal(),
            Family::Logistic => f64::from(rng.uniform() * (1.0 + first) > 1.0),
            Family::Poisson => Poisson::new(first)?.sample(rng),
            Family::NegativeBinomial => {
                Poisson::new(Gamma::new(2.0, first / 2.0)?.sample(rng))?.sample(rng)
            }
            _ => {
                let u = rng.uniform() * (1.0 + first + second);
                f64::from(u > 1.0) + f64::from(u > 1.0 + first)
            }
        })
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            family,
            rows,
            columns,
            correlation,
            decades,
            intercept,
            flags,
            ..
        } = self;
        let separated = if self.separated { ", separated" } else { "" };
        write!(
            f,
            "{family:?} {rows} x {columns}, {flags} flags{separated}, intercept {intercept:.1}, correlation {correlation}, units 1e±{decades}"
        )
    }
}
