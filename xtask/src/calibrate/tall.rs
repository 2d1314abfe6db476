//! Seeded tall tables with the faults that real ones have.

use anyhow::Result;
use formats::Table;
use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma, Poisson, StudentT};
use mc_core::special::logistic;
use ndarray::{Array1, Array2};
use regression::{Family, Regression, Spec};

/// Enough rows times parameters for `auto` to try minibatches.
const CELLS: f64 = 1.05e6;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// So many rows have this value in place of an age.
    Miskeyed(usize, f64),
    /// A predictor is Student's t with so many degrees of freedom.
    HeavyTailed(f64),
    /// A predictor is log-normal with this log sd.
    Skewed(f64),
    /// The counts have this dispersion.
    NearlyPoisson(f64),
}

/// A table of 60,000 to 300,000 rows whose first predictor or whose counts are at fault.
pub(super) struct Tall {
    family: Family,
    rows: usize,
    columns: usize,
    fault: Fault,
    /// The faulty predictor's effect, in its own standard errors. Near 0 its far rows cut the posterior.
    effect: f64,
    rng: Stream,
}

impl Tall {
    /// The faults take turns, and all else is drawn from the problem's number.
    pub(super) fn new(number: u64) -> Self {
        let mut rng = Stream::new(number, u64::MAX - 3);
        let rows = 60_000.0 * 5_f64.powf(rng.uniform());
        let fault = match number % 6 {
            0..=2 => Fault::Miskeyed(
                1 + rng.below(3),
                [999.0, 9999.0, 99_999.0, -999.0][rng.below(4)],
            ),
            3 => Fault::HeavyTailed([1.0, 1.5, 2.0][rng.below(3)]),
            4 => Fault::Skewed(1.0 + 1.5 * rng.uniform()),
            _ => Fault::NearlyPoisson([50.0, 1000.0, 1e12][rng.below(3)]),
        };
        let family = match fault {
            Fault::NearlyPoisson(_) => Family::NegativeBinomial,
            _ => [
                Family::Logistic,
                Family::Logistic,
                Family::Poisson,
                Family::Softmax,
            ][rng.below(4)],
        };
        let predictors = if family == Family::Softmax { 2.0 } else { 1.0 };
        Self {
            family,
            rows: rows as usize,
            columns: (CELLS / rows / predictors).ceil() as usize + rng.below(2),
            fault,
            effect: [0.0, 0.0, 1.5, 10.0][rng.below(4)],
            rng,
        }
    }

    pub(super) fn model(&self) -> Result<Regression> {
        let rng = &mut self.rng.clone();
        let mut values =
            Array2::from_shape_simple_fn((self.rows, 1 + self.columns), || rng.normal());
        for x in values.column_mut(1) {
            match self.fault {
                Fault::HeavyTailed(freedom) => *x = StudentT::new(freedom)?.sample(rng),
                Fault::Skewed(sd) => *x = (sd * *x).exp(),
                Fault::Miskeyed(..) | Fault::NearlyPoisson(_) => {}
            }
        }
        let mut slopes = Array1::from_shape_simple_fn(1 + self.columns, || {
            0.5 * rng.normal() / (self.columns as f64).sqrt()
        });
        slopes[0] = 0.0;
        slopes[1] = self.effect * 2.0 / values.column(1).pow2().sum().sqrt();
        for mut row in values.rows_mut() {
            let eta = slopes.dot(&row).min(10.0);
            row[0] = match (self.family, self.fault) {
                (_, Fault::NearlyPoisson(dispersion)) => Poisson::new(
                    eta.exp() * Gamma::new(dispersion, dispersion.recip())?.sample(rng),
                )?
                .sample(rng),
                (Family::Poisson, _) => Poisson::new((eta - 1.0).exp())?.sample(rng),
                (Family::Softmax, _) if rng.below(3) == 0 => 2.0,
                _ => f64::from(rng.uniform() < logistic(eta)),
            };
        }
        if let Fault::Miskeyed(count, value) = self.fault {
            values.column_mut(1).mapv_inplace(|x| 45.0 + 12.0 * x);
            (0..count).for_each(|_| values[[rng.below(self.rows), 1]] = value);
        }
        let names = ["y".to_owned()]
            .into_iter()
            .chain((1..=self.columns).map(|column| format!("x{column}")));
        let table = Table::from_matrix(names.collect::<Vec<_>>(), values)?;
        Ok(Regression::new(table, &Spec::new(self.family, "y"))?)
    }
}

impl std::fmt::Display for Tall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            family,
            rows,
            columns,
            fault,
            effect,
            ..
        } = self;
        write!(
            f,
            "{family:?} {rows} x {columns}, {fault:.1?}, effect {effect}"
        )
    }
}
