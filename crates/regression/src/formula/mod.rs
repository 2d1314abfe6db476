//! A formula in the notation of R and lme4, expanded to its terms.
//!
//! The operators on terms are Wilkinson and Rogers's (1973), as R has them.

mod expression;
mod syntax;

use std::collections::HashSet;
use std::ops::Range;

use formats::Table;

use crate::Error;
pub(crate) use expression::Expression;
use expression::{Resolve, tidy};
use syntax::{Kind, Node};

/// No model may have more parameters than this, and products of sums grow quickly.
const MAX_TERMS: usize = crate::infer::MAX_PARAMETERS;
/// Higher powers are collinear to within rounding.
const MAX_DEGREE: usize = 20;

/// What is wrong with a formula, and where in its text.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub(crate) place: Range<usize>,
    pub(crate) problem: String,
}

impl Mistake {
    pub(crate) fn within(self, formula: &str) -> Error {
        Error::Formula {
            formula: formula.into(),
            place: self.place,
            problem: self.problem,
        }
    }
}

/// How a variable's numbers become columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    /// As they are, unless the variable is just a column that holds a category.
    Plain,
    Category,
    /// Less their mean, over their sd.
    Scaled,
    /// Powers up to a degree, made orthogonal unless they are `raw`.
    Polynomial {
        degree: usize,
        raw: bool,
    },
}

/// What terms are products of.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) of: Expression,
    pub(crate) form: Form,
}

/// Variables by their places in [`Formula::variables`], in the order written.
pub(crate) type Term = Vec<usize>;

/// A sum of terms, those of fewest variables first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    /// Absent if the formula says nothing of it.
    intercept: Option<bool>,
    pub(crate) terms: Vec<Term>,
}

impl Terms {
    pub(crate) fn has_intercept(&self) -> bool {
        self.intercept.unwrap_or(true)
    }

    /// Whether it has `term`, in any order of its variables.
    pub(crate) fn has(&self, term: &[usize]) -> bool {
        let is_same = |own: &Term| {
            own.len() == term.len() && own.iter().all(|variable| term.contains(variable))
        };
        self.terms.iter().any(is_same)
    }

    fn of(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut seen = HashSet::new();
        let is_new = |term: &Term| {
            let mut sorted = term.clone();
            sorted.sort_unstable();
            seen.insert(sorted)
        };
        Self {
            intercept: None,
            terms: terms.into_iter().filter(is_new).collect(),
        }
    }

    fn add(&mut self, other: Self) {
        self.intercept = other.intercept.or(self.intercept);
        for term in other.terms {
            if !self.has(&term) {
                self.terms.push(term);
            }
        }
    }

    fn remove(&mut self, other: &Self) {
        self.intercept = other.intercept.map(|has| !has).or(self.intercept);
        self.terms.retain(|term| !other.has(term));
    }

    fn interact(&self, other: &Self, node: &Node) -> Result<Self, Mistake> {
        if self.terms.is_empty() || other.terms.is_empty() {
            return Err(node.mistake("each side of an interaction needs a column"));
        }
        check_count(self.terms.len() * other.terms.len() / MAX_DEGREE, node)?;
        let joined = |a: &Term, b: &Term| {
            a.iter()
                .chain(b.iter().filter(|each| !a.contains(each)))
                .copied()
                .collect()
        };
        let product = Self::of(
            self.terms
                .iter()
                .flat_map(|a| other.terms.iter().map(move |b| joined(a, b))),
        );
        check_count(product.terms.len(), node).map(|()| product)
    }
}

fn check_count(terms: usize, node: &Node) -> Result<(), Mistake> {
    if terms > MAX_TERMS {
        return Err(node.mistake(format!("this makes more than {MAX_TERMS} terms")));
    }
    Ok(())
}

/// Terms whose coefficients vary between the levels of some columns.
#[derive(Clone, Debug)]
pub(crate) struct Varying {
    pub(crate) terms: Terms,
    pub(crate) correlated: bool,
    /// A level is a combination of these columns' values.
    pub(crate) columns: Vec<String>,
    pub(crate) place: Range<usize>,
}

/// A formula, with its names resolved.
#[derive(Debug)]
pub(crate) struct Formula {
    pub(crate) response: Expression,
    pub(crate) variables: Vec<Variable>,
    pub(crate) fixed: Terms,
    pub(crate) offsets: Vec<Expression>,
    pub(crate) varying: Vec<Varying>,
}

impl Formula {
    /// Checks all that can be checked without a table, and gives the response's first column.
    pub(crate) fn check(text: &str) -> Result<String, Error> {
        let mut formula = Self::expand(text, &|_, name| Ok(name.into()), &[".".into()])?;
        Ok(formula.response.columns.swap_remove(0))
    }

    /// `text` as it applies to `table`. A `.` stands for those of the `free` columns that have no role in it.
    pub(crate) fn new(text: &str, table: &Table, free: &[String]) -> Result<Self, Error> {
        let resolve = |node: &Node, name: &str| match table.find(name) {
            Ok(column) => Ok(table.names()[column].clone()),
            Err(formats::Error::NoColumn { file, hint, .. }) => {
                Err(node.mistake(format!("{file} has no column {name:?}; {hint}")))
            }
            Err(other) => Err(node.mistake(other.to_string())),
        };
        // Which columns have a role is known only once all of it has been read.
        let first = Self::expand(text, &resolve, free)?;
        let offsets = first.offsets.iter().flat_map(|offset| &offset.columns);
        let groups = first.varying.iter().flat_map(|varying| &varying.columns);
        let taken: HashSet<_> = first
            .response
            .columns
            .iter()
            .chain(offsets)
            .chain(groups)
            .collect();
        let rest = Vec::from_iter(free.iter().filter(|name| !taken.contains(name)).cloned());
        Self::expand(text, &resolve, &rest)
    }

    fn expand(text: &str, resolve: Resolve<'_>, rest: &[String]) -> Result<Self, Error> {
        let expand = || {
            let [response, terms] = syntax::parse(text)?;
            if matches!(response.kind, Kind::Chain(..) | Kind::Power(_)) {
                return Err(
                    response.mistake("the response is one column; put arithmetic inside I()")
                );
            }
            let formula = Self {
                response: Expression::new(&response, text, resolve)?,
                variables: Vec::new(),
                fixed: Terms::default(),
                offsets: Vec::new(),
                varying: Vec::new(),
            };
            let mut expansion = Expansion {
                text,
                resolve,
                rest,
                formula,
                has_met_rest: false,
            };
            expansion.formula.fixed = expansion.sorted(&terms, true)?;
            Ok(expansion.formula)
        };
        expand().map_err(|mistake: Mistake| mistake.within(text))
    }

    /// The variables that a term uses.
    pub(crate) fn used(&self) -> impl Iterator<Item = &Variable> {
        let sums = [&self.fixed]
            .into_iter()
            .chain(self.varying.iter().map(|varying| &varying.terms));
        let used: HashSet<_> = sums.flat_map(|sum| sum.terms.iter().flatten()).collect();
        (0..self.variables.len())
            .filter(move |k| used.contains(k))
            .map(|k| &self.variables[k])
    }
}

struct Expansion<'a> {
    text: &'a str,
    resolve: Resolve<'a>,
    rest: &'a [String],
    formula: Formula,
    has_met_rest: bool,
}

impl Expansion<'_> {
    fn sorted(&mut self, node: &Node, is_added: bool) -> Result<Terms, Mistake> {
        let mut sum = self.terms(node, is_added)?;
        sum.terms.sort_by_key(Vec::len);
        Ok(sum)
    }

    /// The terms of `node`. Offsets and group-level terms are allowed only where it `is_added` to the whole.
    fn terms(&mut self, node: &Node, is_added: bool) -> Result<Terms, Mistake> {
        let mut sum = Terms::default();
        let alone =
            |what: &str| node.mistake(format!("{what} can only be added to the other terms"));
        match &node.kind {
            Kind::Number(number) if [0.0, 1.0].contains(number) => {
                sum.intercept = Some(*number == 1.0)
            }
            Kind::Number(_) => {
                return Err(
                    node.mistake("a term cannot be a number but 0 or 1; put arithmetic inside I()")
                );
            }
            Kind::Rest => {
                self.has_met_rest = true;
                check_count(self.rest.len(), node)?;
                for name in self.rest {
                    let column = Node {
                        kind: Kind::Name(name.clone()),
                        place: node.place.clone(),
                    };
                    sum.terms.push(vec![self.variable(&column)?]);
                }
            }
            Kind::Brackets(inner) => return self.terms(inner, is_added),
            Kind::Negative(inner) => sum.remove(&self.terms(inner, false)?),
            Kind::Power(sides) => return self.power(node, sides),
            Kind::Chain(first, rest) => {
                sum = self.terms(first, is_added && "+-".contains(rest[0].0))?;
                for (operator, operand) in rest {
                    let other = self.terms(operand, is_added && *operator == '+')?;
                    match operator {
                        '+' => sum.add(other),
                        '-' => sum.remove(&other),
                        ':' => sum = sum.interact(&other, node)?,
                        '*' => {
                            let both = sum.interact(&other, node)?;
                            sum.add(other);
                            sum.add(both);
                        }
                        _ => {
                            let outer = Terms::of(
                                Some(distinct(&sum.terms.concat())).filter(|term| !term.is_empty()),
                            );
                            sum.add(outer.interact(&other, node)?);
                        }
                    }
                    check_count(sum.terms.len(), node)?;
                }
            }
            Kind::Grouped { .. } if !is_added => return Err(alone("a group-level term")),
            Kind::Grouped { sides, correlated } => self.group(node, sides, *correlated)?,
            Kind::Call(name, arguments) if name == "offset" => match &arguments[..] {
                _ if !is_added => return Err(alone("an offset")),
                [(None, inner)] => {
                    self.formula
                        .offsets
                        .push(Expression::new(inner, self.text, self.resolve)?)
                }
                _ => return Err(node.mistake("offset takes one argument")),
            },
            Kind::Name(_) | Kind::Call(..) => sum.terms.push(vec![self.variable(node)?]),
        }
        Ok(sum)
    }

    /// `(a + b + c)^2` has every interaction of up to two of them.
    fn power(&mut self, node: &Node, [base, power]: &[Node; 2]) -> Result<Terms, Mistake> {
        let order =
            whole_number(power).filter(|_| matches!(base.kind, Kind::Brackets(_) | Kind::Rest));
        let base = self.terms(base, false)?;
        // R would take x^2 for x, and say nothing.
        let Some(order) = order.filter(|_| base.terms.len() > 1 || self.has_met_rest) else {
            let written = tidy(&self.text[node.place.clone()]);
            return Err(node.mistake(format!(
                "for a power, write I({written}); outside I(), ^ makes the interactions of a sum"
            )));
        };
        let mut sum = base.clone();
        for _ in 1..order {
            sum.add(sum.interact(&base, node)?);
        }
        Ok(sum)
    }

    fn group(
        &mut self,
        node: &Node,
        [terms, groups]: &[Node; 2],
        correlated: bool,
    ) -> Result<(), Mistake> {
        let (terms, nests) = (self.sorted(terms, false)?, self.sorted(groups, false)?);
        if terms.terms.is_empty() && !terms.has_intercept() {
            return Err(node.mistake("nothing is left to vary between these groups"));
        }
        if nests.terms.is_empty() || nests.intercept.is_some() {
            return Err(groups.mistake("name the column that holds the groups"));
        }
        for nest in nests.terms {
            let variables = nest
                .iter()
                .map(|&variable| &self.formula.variables[variable]);
            let column = |variable: &Variable| match variable.form {
                Form::Plain | Form::Category if variable.of.is_plain() => {
                    Ok(variable.of.columns[0].clone())
                }
                _ => Err(groups.mistake("groups are the values of columns, as in g, a:b or a/b")),
            };
            let columns = variables.map(column).collect::<Result<_, _>>()?;
            self.formula.varying.push(Varying {
                terms: terms.clone(),
                correlated,
                columns,
                place: node.place.clone(),
            });
        }
        check_count(self.formula.varying.len(), node)
    }

    /// The place of the variable that `node` is.
    fn variable(&mut self, node: &Node) -> Result<usize, Mistake> {
        let (inner, form) = match &node.kind {
            Kind::Call(name, arguments) => match (&**name, &arguments[..]) {
                (
                    "factor",
                    [
                        (
                            None,
                            inner @ Node {
                                kind: Kind::Name(_),
                                ..
                            },
                        ),
                    ],
                ) => (inner, Form::Category),
                ("factor", _) => return Err(node.mistake("factor takes one column")),
                ("scale", [(None, inner)]) => (inner, Form::Scaled),
                ("scale", _) => return Err(node.mistake("scale takes one argument")),
                ("poly", [(None, inner), rest @ ..]) => (inner, polynomial(node, rest)?),
                _ => (node, Form::Plain),
            },
            _ => (node, Form::Plain),
        };
        let of = Expression::new(inner, self.text, self.resolve)?;
        let name = if form == Form::Plain {
            of.name.clone()
        } else {
            tidy(&self.text[node.place.clone()])
        };
        let variables = &mut self.formula.variables;
        let is_same = |other: &Variable| (&other.name, &other.of.columns) == (&name, &of.columns);
        Ok(variables.iter().position(is_same).unwrap_or_else(|| {
            variables.push(Variable { name, of, form });
            variables.len() - 1
        }))
    }
}

/// `variables` without repeats.
fn distinct(variables: &[usize]) -> Term {
    let mut seen = HashSet::new();
    variables
        .iter()
        .copied()
        .filter(|variable| seen.insert(*variable))
        .collect()
}

fn whole_number(node: &Node) -> Option<usize> {
    let Kind::Number(number) = node.kind else {
        return None;
    };
    (1..=MAX_DEGREE).find(|&whole| whole as f64 == number)
}

/// The form that the arguments of `poly` after its first ask for.
fn polynomial(node: &Node, arguments: &[(Option<String>, Node)]) -> Result<Form, Mistake> {
    let (mut degree, mut raw) = (None, false);
    for (name, value) in arguments {
        match (name.as_deref(), &value.kind) {
            (None | Some("degree"), _) if degree.is_none() => {
                let problem = format!("the degree is a whole number from 1 to {MAX_DEGREE}");
                degree = Some(whole_number(value).ok_or_else(|| value.mistake(problem))?);
            }
            (Some("raw"), Kind::Name(word)) if ["TRUE", "T", "true"].contains(&&**word) => {
                raw = true
            }
            (Some("raw"), Kind::Name(word)) if ["FALSE", "F", "false"].contains(&&**word) => {
                raw = false
            }
            _ => {
                return Err(
                    value.mistake("poly takes a variable, a degree, and perhaps raw = TRUE")
                );
            }
        }
    }
    let degree = degree.ok_or_else(|| node.mistake("poly needs a degree, as in poly(x, 3)"))?;
    Ok(Form::Polynomial { degree, raw })
}
