//! A formula's terms as the columns of a design, coded as R codes them.

use std::collections::HashMap;

use formats::Table;

use crate::derived::{Category, Derived, Product};
use crate::formula::{Expression, Form, Formula, Mistake, Term, Terms, Variable};
use crate::infer::MAX_PARAMETERS;
use crate::rows::Kept;
use crate::{Error, Level, Predictor};

/// A polynomial is lost in rounding if its norm is below this share of the first's.
const DEGENERATE: f64 = 1e-9;

/// Gives a column's levels, if it holds a category. The flag says that the formula calls it one.
pub(crate) type LevelsOf<'a> = &'a mut dyn FnMut(usize, bool) -> Result<Option<Vec<Level>>, Error>;

/// The columns that one variable stands for, each with its name.
type Columns = Vec<(String, Product)>;

/// Turns terms into columns, and collects what that needs in [`Derived`].
pub(crate) struct Coder<'a> {
    pub(crate) derived: Derived,
    formula: &'a Formula,
    table: &'a Table,
    kept: &'a Kept,
    weights: Option<Vec<f64>>,
    levels_of: LevelsOf<'a>,
    /// By variable, its levels once they have been sought, and its columns once they have been made.
    levels: HashMap<usize, Option<Vec<Level>>>,
    columns: HashMap<usize, Columns>,
}

impl<'a> Coder<'a> {
    pub(crate) fn new(
        (text, formula): (&str, &'a Formula),
        (table, kept): (&'a Table, &'a Kept),
        weights: Option<Vec<f64>>,
        levels_of: LevelsOf<'a>,
    ) -> Self {
        let derived = Derived {
            text: text.into(),
            response: Some(formula.response.clone()).filter(|response| !response.is_plain()),
            offsets: formula.offsets.clone(),
            ..Derived::default()
        };
        Self {
            derived,
            formula,
            table,
            kept,
            weights,
            levels_of,
            levels: HashMap::new(),
            columns: HashMap::new(),
        }
    }

    /// The predictors of the terms that do not vary. `intercept` says whether the model has one.
    pub(crate) fn predictors(&mut self, intercept: bool) -> Result<Vec<Predictor>, Error> {
        let (sum, mut has_constant, mut predictors) = (&self.formula.fixed, intercept, Vec::new());
        for term in &sum.terms {
            let Variable { name, of, form } = &self.formula.variables[term[0]];
            let levels = self.levels(term[0])?;
            let is_column = of.is_plain() && *name == of.columns[0] || *form == Form::Category;
            if term.len() == 1 && is_column && (levels.is_none() || has_constant) {
                if *form == Form::Category {
                    self.derived
                        .renamed
                        .insert(name.clone(), of.columns[0].clone());
                }
                predictors.push(Predictor {
                    name: name.clone(),
                    levels,
                });
                continue;
            }
            for (name, product) in self.products(sum, term, &mut has_constant)? {
                self.derived.products.insert(name.clone(), product);
                predictors.push(Predictor { name, levels: None });
            }
            if predictors.len() > MAX_PARAMETERS {
                break;
            }
        }
        Ok(predictors)
    }

    /// Every column of `sum`, the intercept too.
    pub(crate) fn all_products(&mut self, sum: &Terms) -> Result<Columns, Error> {
        let mut has_constant = sum.has_intercept();
        let mut columns =
            Vec::from_iter(has_constant.then(|| ("intercept".into(), Product::default())));
        for term in &sum.terms {
            columns.extend(self.products(sum, term, &mut has_constant)?);
        }
        Ok(columns)
    }

    /// The columns of `term`. A category leaves out its baseline if the term without it is in `sum` too, and
    /// otherwise has an indicator for every level.
    fn products(
        &mut self,
        sum: &Terms,
        term: &Term,
        has_constant: &mut bool,
    ) -> Result<Columns, Error> {
        let mut products = vec![(String::new(), Product::default())];
        for &variable in term {
            let margin = Vec::from_iter(term.iter().copied().filter(|&other| other != variable));
            let has_baseline = self.levels(variable)?.is_some()
                && if margin.is_empty() {
                    std::mem::replace(has_constant, true)
                } else {
                    sum.has(&margin)
                };
            let columns = &self.columns(variable)?[usize::from(has_baseline)..];
            if products.len().saturating_mul(columns.len()) > MAX_PARAMETERS {
                let problem = format!(
                    "its interaction would have more than {MAX_PARAMETERS} coefficients; let its effects vary instead, as in (1 | a:b)"
                );
                return Err(self.mistake(variable, problem));
            }
            let times = |(name, own): &(String, Product),
                         (other_name, other): &(String, Product)| {
                let product = Product {
                    numbers: [&own.numbers[..], &other.numbers].concat(),
                    cells: [&own.cells[..], &other.cells].concat(),
                };
                (
                    format!(
                        "{name}{}{other_name}",
                        if name.is_empty() { "" } else { ":" }
                    ),
                    product,
                )
            };
            products = columns
                .iter()
                .flat_map(|column| products.iter().map(move |own| times(own, column)))
                .collect();
        }
        Ok(products)
    }

    fn mistake(&self, variable: usize, problem: String) -> Error {
        let place = self.formula.variables[variable].of.place.clone();
        Mistake { place, problem }.within(&self.derived.text)
    }

    fn levels(&mut self, variable: usize) -> Result<Option<Vec<Level>>, Error> {
        if !self.levels.contains_key(&variable) {
            let Variable { name, of, form } = &self.formula.variables[variable];
            let levels = if *form == Form::Category || *name == of.columns[0] {
                (self.levels_of)(self.table.find(&of.columns[0])?, *form == Form::Category)?
            } else {
                None
            };
            self.levels.insert(variable, levels);
        }
        Ok(self.levels[&variable].clone())
    }

    fn columns(&mut self, variable: usize) -> Result<Columns, Error> {
        if let Some(known) = self.columns.get(&variable) {
            return Ok(known.clone());
        }
        let Variable { name, of, .. } = &self.formula.variables[variable];
        let mut columns = Vec::new();
        if let Some(levels) = self.levels(variable)? {
            let category = self.derived.categories.len();
            for (level, code) in levels.iter().zip(0..) {
                let cells = vec![(category, code)];
                columns.push((
                    format!("{name}[{level}]"),
                    Product {
                        numbers: Vec::new(),
                        cells,
                    },
                ));
            }
            self.derived.categories.push(Category {
                column: of.columns[0].clone(),
                levels,
            });
        } else {
            for expression in self.numbers(variable)? {
                let numbers = vec![self.derived.numbers.len()];
                columns.push((
                    expression.name.clone(),
                    Product {
                        numbers,
                        cells: Vec::new(),
                    },
                ));
                self.derived.numbers.push(expression);
            }
        }
        self.columns.insert(variable, columns.clone());
        Ok(columns)
    }

    /// A numeric variable's columns, with whatever they learn from the fitted rows.
    fn numbers(&self, variable: usize) -> Result<Vec<Expression>, Error> {
        let Variable { name, of, form } = &self.formula.variables[variable];
        let named = |mut expression: Expression, degree: Option<usize>| {
            expression.name = degree.map_or(name.clone(), |degree| format!("{name}[{degree}]"));
            expression
        };
        let recurrence = |degree: usize| {
            let values = of.values(&self.derived.text, self.table, self.kept)?;
            orthogonal(&values, self.weights.as_deref(), degree).ok_or_else(|| {
                self.mistake(
                    variable,
                    format!(
                        "{name} needs at least {} different values of {}",
                        degree + 1,
                        of.name
                    ),
                )
            })
        };
        Ok(match *form {
            Form::Plain | Form::Category => vec![of.clone()],
            Form::Scaled => {
                let (count, steps) = recurrence(1)?;
                let [mean, root_mean_square] = steps[0];
                let sd = root_mean_square * (count / (count - 1.0).max(0.5 * count)).sqrt();
                vec![named(of.clone().then('-', mean).then('/', sd), None)]
            }
            Form::Polynomial { degree, raw: true } => (1..=degree)
                .map(|k| named(of.clone().then('^', k as f64), Some(k)))
                .collect(),
            Form::Polynomial { degree, raw: false } => {
                let (count, steps) = recurrence(degree)?;
                let column = |k: usize| {
                    of.clone()
                        .in_polynomial(count.sqrt().recip(), steps[..k].to_vec())
                };
                (1..=degree).map(|k| named(column(k), Some(k))).collect()
            }
        })
    }
}

/// The total weight, and Stieltjes's recurrence for the polynomials that are orthonormal over `values`: those of R's
/// `poly`. There is none if they are too few for the `degree`.
fn orthogonal(
    values: &[f64],
    weights: Option<&[f64]>,
    degree: usize,
) -> Option<(f64, Vec<[f64; 2]>)> {
    let total = |term: &dyn Fn(usize) -> f64| {
        (0..values.len())
            .map(|row| weights.map_or(1.0, |weights| weights[row]) * term(row))
            .sum::<f64>()
    };
    let count = total(&|_| 1.0);
    let (mut before, mut now) = (
        vec![0.0; values.len()],
        vec![count.sqrt().recip(); values.len()],
    );
    let mut steps: Vec<[f64; 2]> = Vec::new();
    for _ in 0..degree {
        // Sums about a value of the column keep their digits where it lies far from 0.
        let centre = values[0] + total(&|row| (values[row] - values[0]) * now[row] * now[row]);
        let last_norm = steps.last().map_or(0.0, |step| step[1]);
        for (row, before) in before.iter_mut().enumerate() {
            *before = (values[row] - centre) * now[row] - last_norm * *before;
        }
        let norm = total(&|row| before[row] * before[row]).sqrt();
        if !norm.is_finite() || norm <= DEGENERATE * steps.first().map_or(0.0, |step| step[1]) {
            return None;
        }
        before.iter_mut().for_each(|value| *value /= norm);
        std::mem::swap(&mut before, &mut now);
        steps.push([centre, norm]);
    }
    Some((count, steps))
}
