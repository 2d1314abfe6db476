//! Laws of a choice among K classes, counted from 0.

use mc_core::{Stream, with_scratch};

use super::{Fault, Law, Support, draw_index, is_simplex, visit_value};
use crate::{Array, Dual, Grid, Value, kernel};

/// Class k, with the probability `probabilities[k]`. A [`Grid`] gives each observation a row of its own.
pub fn categorical(probabilities: impl Into<Grid>) -> Categorical {
    Categorical {
        table: probabilities.into(),
        logits: false,
    }
}

/// [`categorical`], with probabilities in proportion to exp `logits[k]`.
pub fn categorical_logit(logits: impl Into<Grid>) -> Categorical {
    Categorical {
        table: logits.into(),
        logits: true,
    }
}

/// What [`categorical`] makes.
#[derive(Clone, Copy, Debug)]
pub struct Categorical {
    table: Grid,
    logits: bool,
}

fn stray_class(at: Value, classes: usize) -> Option<Fault> {
    (0..at.length().unwrap_or(1)).find_map(|index| {
        let class = at.at(index).value();
        let sound = class.fract() == 0.0 && (0.0..classes as f64).contains(&class);
        (!sound).then(|| {
            (
                index,
                format!("the value {class} is not one of {classes} classes, counted from 0"),
            )
        })
    })
}

/// For each observation k of class c, element k × `stride` + c of `table`. It is -∞ if c is not one of the `classes`.
fn pick(table: Array, at: Array, classes: usize, stride: usize) -> Array {
    with_scratch(at.len(), |chosen| {
        at.write(chosen);
        let is_class = |class: f64| class as usize as f64 == class && (class as usize) < classes;
        let picked = table.rearranged(at.len(), |k| {
            k * stride + (chosen[k] as usize).min(classes - 1)
        });
        if chosen.iter().all(|&class| is_class(class)) {
            return picked;
        }
        picked
            + Array::from_fn(at.len(), |k| {
                if is_class(chosen[k]) {
                    0.0
                } else {
                    f64::NEG_INFINITY
                }
                .into()
            })
    })
}

impl Categorical {
    fn row(&self, index: usize) -> Array {
        self.table
            .row(if self.table.rows() == 1 { 0 } else { index })
    }
}

impl Law for Categorical {
    fn terms(&self, at: Value) -> Value {
        let (table, classes) = (self.table, self.table.columns());
        let at = at.spread(table.rows());
        if table.rows() != 1 && table.rows() != at.len() {
            return kernel::mismatch(at.len(), table.rows()).into();
        }
        let stride = if table.rows() == 1 { 0 } else { classes };
        // Dividing by the total too keeps the law proper at any point that a gradient check tries.
        let logs = if self.logits {
            table.entries()
        } else {
            table.entries().ln()
        };
        let total: Value = match (stride, Grid::new(logs, classes)) {
            (0, _) => logs.ln_sum_exp().into(),
            (_, logs) => (1..classes)
                .fold(logs.column(0), |sum, class| {
                    sum.ln_add_exp(logs.column(class))
                })
                .into(),
        };
        (pick(logs, at, classes, stride) - total).into()
    }

    fn support(&self) -> Support {
        Support::Discrete
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        for (index, out) in out.iter_mut().enumerate() {
            let row = if self.logits {
                self.row(index).softmax()
            } else {
                self.row(index)
            };
            *out = draw_index(row.iter().map(Dual::value), rng);
        }
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        visit(self.table.entries_mut());
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        let unsound =
            (0..self.table.rows()).find(|&index| !self.logits && !is_simplex(self.row(index)));
        let unsound = unsound.map(|index| {
            (
                index,
                "the probabilities of `categorical` must sum to 1".into(),
            )
        });
        stray_class(at, self.table.columns()).or(unsound)
    }
}

/// The number of the K - 1 increasing `cuts` that lie below `location` plus standard logistic noise.
pub fn ordered_logistic(location: impl Into<Value>, cuts: impl Into<Array>) -> OrderedLogistic {
    OrderedLogistic {
        location: location.into(),
        cuts: cuts.into(),
    }
}

/// What [`ordered_logistic`] makes.
#[derive(Clone, Copy, Debug)]
pub struct OrderedLogistic {
    location: Value,
    cuts: Array,
}

impl Law for OrderedLogistic {
    fn terms(&self, at: Value) -> Value {
        /// Stands for the cuts at infinity, without making a slope NaN.
        const FAR: f64 = 1e300;
        let (classes, at) = (
            self.cuts.len() + 1,
            at.spread(self.location.length().unwrap_or(1)),
        );
        let edges = Array::from_fn(classes + 1, |k| match k {
            0 => (-FAR).into(),
            _ if k == classes => FAR.into(),
            _ => self.cuts.at(k - 1),
        });
        // σ(a) - σ(b) = σ(a) σ(-b) (1 - e^(b - a)), in which no digits cancel.
        let gaps = Array::from_fn(classes, |k| (edges.at(k) - edges.at(k + 1)).ln_1m_exp());
        let edge = |first: usize| {
            with_scratch(at.len(), |chosen| {
                at.write(chosen);
                edges.rearranged(at.len(), |k| first + (chosen[k] as usize).min(classes - 1))
            })
        };
        let sides = (edge(0) - self.location).ln_1p_exp() + (self.location - edge(1)).ln_1p_exp();
        (pick(gaps, at, classes, 0) - sides).into()
    }

    fn support(&self) -> Support {
        Support::Discrete
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        super::logistic(self.location, 1.0).draw(rng, out);
        for out in out.iter_mut().filter(|latent| !latent.is_nan()) {
            *out = self.cuts.iter().filter(|cut| *cut < *out).count() as f64;
        }
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        visit_value(&mut self.location, visit);
        visit(&mut self.cuts);
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        let unsorted = (!self.cuts.iter().is_sorted())
            .then(|| (0, "the cuts of `ordered_logistic` must increase".into()));
        stray_class(at, self.cuts.len() + 1).or(unsorted)
    }
}
