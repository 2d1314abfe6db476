//! Arithmetic on a row's cells, in a form that a run's record keeps.

use std::ops::Range;

use formats::Table;
use serde::{Deserialize, Serialize};

use super::Mistake;
use super::syntax::{Kind, Node};
use crate::Error;
use crate::rows::Kept;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Function {
    Log,
    Log2,
    Log10,
    Log1p,
    Sqrt,
    Exp,
    Abs,
    Sin,
    Cos,
    Negative,
}

const FUNCTIONS: [(&str, Function); 9] = [
    ("log", Function::Log),
    ("log2", Function::Log2),
    ("log10", Function::Log10),
    ("log1p", Function::Log1p),
    ("sqrt", Function::Sqrt),
    ("exp", Function::Exp),
    ("abs", Function::Abs),
    ("sin", Function::Sin),
    ("cos", Function::Cos),
];
/// The functions that make terms, and so cannot be part of any arithmetic.
const OF_TERMS: [&str; 4] = ["poly", "scale", "factor", "offset"];

impl Function {
    /// The value and the derivative at `x`.
    fn at(self, x: f64) -> (f64, f64) {
        match self {
            Self::Log => (x.ln(), x.recip()),
            Self::Log2 => (x.log2(), std::f64::consts::LOG2_E / x),
            Self::Log10 => (x.log10(), std::f64::consts::LOG10_E / x),
            Self::Log1p => (x.ln_1p(), (1.0 + x).recip()),
            Self::Sqrt => (x.sqrt(), 0.5 / x.sqrt()),
            Self::Exp => (x.exp(), x.exp()),
            Self::Abs => (x.abs(), x.signum()),
            Self::Sin => (x.sin(), x.cos()),
            Self::Cos => (x.cos(), -x.sin()),
            Self::Negative => (-x, -1.0),
        }
    }
}

/// One step of a stack machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// By its place among the expression's columns.
    Column(usize),
    Number(f64),
    Call(Function),
    Operator(char),
    /// The last of the polynomials with p₀ = `first` and bₖ₊₁ pₖ₊₁ = (x - aₖ) pₖ - bₖ pₖ₋₁, for each [aₖ, bₖ₊₁].
    Orthogonal {
        first: f64,
        recurrence: Vec<[f64; 2]>,
    },
}

/// A number that is computed from each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Expression {
    /// As it is written in the names of parameters.
    pub(crate) name: String,
    /// In the formula's text.
    pub(crate) place: Range<usize>,
    /// The columns that it reads, in the order of their first mention.
    pub(crate) columns: Vec<String>,
    steps: Vec<Step>,
}

/// Gives the table's spelling of the column that a node names.
pub(super) type Resolve<'a> = &'a dyn Fn(&Node, &str) -> Result<String, Mistake>;

/// `text` without its backticks, and without the spaces that they do not quote.
pub(super) fn tidy(text: &str) -> String {
    let parts = text.split('`').enumerate();
    parts
        .map(|(index, part)| {
            if index % 2 == 1 {
                part.into()
            } else {
                part.split_whitespace().collect::<String>()
            }
        })
        .collect()
}

impl Expression {
    /// The arithmetic of `node`, a part of the formula `text`.
    pub(super) fn new(node: &Node, text: &str, resolve: Resolve<'_>) -> Result<Self, Mistake> {
        let mut expression = Self {
            name: tidy(&text[node.place.clone()]),
            place: node.place.clone(),
            columns: Vec::new(),
            steps: Vec::new(),
        };
        expression.push(node, resolve)?;
        if expression.columns.is_empty() {
            return Err(node.mistake("this names no column, so it is the same in every row"));
        }
        if expression.is_plain() && matches!(node.kind, Kind::Name(_)) {
            expression.name.clone_from(&expression.columns[0]);
        }
        Ok(expression)
    }

    fn push(&mut self, node: &Node, resolve: Resolve<'_>) -> Result<(), Mistake> {
        let step = match &node.kind {
            Kind::Number(number) => Step::Number(*number),
            Kind::Name(name) => match resolve(node, name) {
                Err(_) if name == "pi" => Step::Number(std::f64::consts::PI),
                outcome => {
                    let column = outcome?;
                    let known = self.columns.iter().position(|other| *other == column);
                    self.columns.extend(known.is_none().then_some(column));
                    Step::Column(known.unwrap_or(self.columns.len() - 1))
                }
            },
            Kind::Brackets(inner) => return self.push(inner, resolve),
            Kind::Negative(inner) => {
                self.push(inner, resolve)?;
                Step::Call(Function::Negative)
            }
            Kind::Power(sides) => {
                sides.iter().try_for_each(|side| self.push(side, resolve))?;
                Step::Operator('^')
            }
            Kind::Chain(first, rest) => {
                self.push(first, resolve)?;
                for (operator, operand) in rest {
                    if *operator == ':' {
                        return Err(node.mistake("in arithmetic, a product is written with *"));
                    }
                    self.push(operand, resolve)?;
                    self.steps.push(Step::Operator(*operator));
                }
                return Ok(());
            }
            Kind::Call(name, arguments) => {
                let function = FUNCTIONS.iter().find(|row| row.0 == name);
                if function.is_none() && name != "I" {
                    return Err(unknown_function(node, name));
                }
                let [(None, argument)] = &arguments[..] else {
                    return Err(node.mistake(format!("{name} takes one argument")));
                };
                self.push(argument, resolve)?;
                self.steps.extend(function.map(|row| Step::Call(row.1)));
                return Ok(());
            }
            Kind::Rest | Kind::Grouped { .. } => {
                return Err(node.mistake("this is a term, and cannot be part of arithmetic"));
            }
        };
        self.steps.push(step);
        Ok(())
    }

    /// Whether it is just a column.
    pub(crate) fn is_plain(&self) -> bool {
        self.steps.len() == 1
    }

    /// It, and then `operator` with `number`.
    pub(crate) fn then(mut self, operator: char, number: f64) -> Self {
        self.steps
            .extend([Step::Number(number), Step::Operator(operator)]);
        self
    }

    /// The polynomial of it that a recurrence gives.
    pub(crate) fn in_polynomial(mut self, first: f64, recurrence: Vec<[f64; 2]>) -> Self {
        self.steps.push(Step::Orthogonal { first, recurrence });
        self
    }

    /// Its value in each kept row. `formula` is the text that it is part of.
    pub(crate) fn values(
        &self,
        formula: &str,
        table: &Table,
        kept: &Kept,
    ) -> Result<Vec<f64>, Error> {
        self.map(formula, table, kept, |value, _| value)
    }

    /// Its derivative by its first column in each kept row.
    pub(crate) fn slopes(
        &self,
        formula: &str,
        table: &Table,
        kept: &Kept,
    ) -> Result<Vec<f64>, Error> {
        self.map(formula, table, kept, |_, slope| slope)
    }

    fn map(
        &self,
        formula: &str,
        table: &Table,
        kept: &Kept,
        pick: fn(f64, f64) -> f64,
    ) -> Result<Vec<f64>, Error> {
        let mut columns = Vec::new();
        for name in &self.columns {
            columns.push(table.find(name)?);
            kept.check_numeric(table, columns[columns.len() - 1])?;
        }
        let (cells, mut stack) = (table.values(), Vec::new());
        let mut at_row =
            |row: usize| self.evaluate(|k| Some(cells[[row, *columns.get(k)?]]), &mut stack);
        let mut found = Vec::with_capacity(kept.len());
        for row in kept.iter() {
            let cause = match at_row(row) {
                Ok((value, slope)) => {
                    found.push(pick(value, slope));
                    continue;
                }
                Err(cause) => cause,
            };
            let others = kept.iter().filter(|&row| at_row(row).is_err()).count() - 1;
            let others = if others > 0 {
                format!(", as it does in {others} more rows")
            } else {
                String::new()
            };
            let problem = format!(
                "{}, {}: {} {cause}{others}",
                table.source(),
                table.place(row),
                self.name
            );
            return Err(Mistake {
                place: self.place.clone(),
                problem,
            }
            .within(formula));
        }
        Ok(found)
    }

    /// The value and the derivative by the first column, or what goes wrong.
    fn evaluate(
        &self,
        cell: impl Fn(usize) -> Option<f64>,
        stack: &mut Vec<(f64, f64)>,
    ) -> Result<(f64, f64), Failure> {
        stack.clear();
        for step in &self.steps {
            let mut pop = || stack.pop().ok_or(Failure::Damaged);
            let (next, failure) = match *step {
                Step::Column(k) => (
                    (cell(k).ok_or(Failure::Damaged)?, f64::from(k == 0)),
                    Failure::Damaged,
                ),
                Step::Number(number) => ((number, 0.0), Failure::Damaged),
                Step::Call(function) => {
                    let (x, by_x) = pop()?;
                    let (value, slope) = function.at(x);
                    (
                        (value, if by_x == 0.0 { 0.0 } else { slope * by_x }),
                        Failure::Call(function, x),
                    )
                }
                Step::Operator(operator) => {
                    let (right, left) = (pop()?, pop()?);
                    (
                        operate(operator, left, right),
                        Failure::Operator(left.0, operator, right.0),
                    )
                }
                Step::Orthogonal {
                    first,
                    ref recurrence,
                } => {
                    let (x, mut before, mut now, mut norm) = (pop()?.0, 0.0, first, 0.0);
                    for &[centre, next_norm] in recurrence {
                        (before, now, norm) = (
                            now,
                            ((x - centre) * now - norm * before) / next_norm,
                            next_norm,
                        );
                    }
                    (
                        (now, f64::NAN),
                        Failure::Operator(x, '^', recurrence.len() as f64),
                    )
                }
            };
            if !next.0.is_finite() {
                return Err(failure);
            }
            stack.push(next);
        }
        stack.pop().ok_or(Failure::Damaged)
    }
}

fn operate(operator: char, (a, by_a): (f64, f64), (b, by_b): (f64, f64)) -> (f64, f64) {
    match operator {
        '+' => (a + b, by_a + by_b),
        '-' => (a - b, by_a - by_b),
        '*' => (a * b, by_a * b + a * by_b),
        '/' => (a / b, (by_a - a / b * by_b) / b),
        _ if b == 2.0 && by_b == 0.0 => (a * a, 2.0 * a * by_a),
        _ => {
            let value = a.powf(b);
            let through_power = if by_b == 0.0 {
                0.0
            } else {
                value * a.ln() * by_b
            };
            (value, b * a.powf(b - 1.0) * by_a + through_power)
        }
    }
}

/// The step that gave no finite number.
enum Failure {
    Call(Function, f64),
    Operator(f64, char, f64),
    Damaged,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Call(function, x) => {
                let name = FUNCTIONS
                    .iter()
                    .find(|row| row.1 == function)
                    .map_or("", |row| row.0);
                write!(f, "takes the {name} of {x}, which is no finite number")
            }
            Self::Operator(a, operator, b) => {
                write!(f, "takes {a:?} {operator} {b:?}, which is no finite number")
            }
            Self::Damaged => f.write_str("is damaged in the model's description"),
        }
    }
}

fn unknown_function(node: &Node, name: &str) -> Mistake {
    let place = node.place.start..node.place.start + name.len();
    let known = FUNCTIONS
        .iter()
        .map(|row| row.0)
        .chain(["I"])
        .chain(OF_TERMS);
    let problem = match name {
        _ if OF_TERMS.contains(&name) => {
            format!("{name} makes a term, and cannot be part of arithmetic or the response")
        }
        "cbind" => {
            "give the successes as the response, and their trials as a column of its own".into()
        }
        "Surv" => "give the time as the response, and the event as a column of its own".into(),
        "as.factor" | "C" => "a category is written factor(x)".into(),
        _ => format!(
            "there is no function {name:?}; the nearest is {}",
            crate::error::nearest(name, known).unwrap_or_default()
        ),
    };
    Mistake { place, problem }
}
