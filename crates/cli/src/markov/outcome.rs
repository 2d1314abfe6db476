//! What is found about a chain, as JSON and as text.

use std::fmt;

use diagnostics::printable;
use serde::{Serialize, Serializer};

/// The most states, and the most classes, that text and reports list.
const LISTED_STATES: usize = 200;
const LISTED_CLASSES: usize = 8;

#[derive(Default, Serialize)]
pub(crate) struct Outcome {
    /// Whether time is continuous, so that there are times in place of steps.
    #[serde(skip)]
    pub(crate) is_timed: bool,
    pub(crate) states: Vec<String>,
    pub(crate) classes: Vec<Class>,
    pub(crate) stationary: Option<Vec<Vec<f64>>>,
    /// On the summed error of each law, if any was found by iteration.
    pub(crate) error_bound: Option<f64>,
    pub(crate) second_eigenvalue_modulus: Option<f64>,
    pub(crate) mixing_time: Option<u64>,
    /// Only for a generator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) relaxation: Option<Option<markov::continuous::Relaxation>>,
    pub(crate) reversible: Option<bool>,
    pub(crate) absorption: Option<ByState<Vec<f64>>>,
    pub(crate) steps_to_absorption: Option<ByState<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) time_to_absorption: Option<ByState<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) distribution: Option<Vec<f64>>,
    /// On the summed error of a distribution after a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) distribution_error_bound: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) time_to_target: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) steps_to_target: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) estimate: Option<Estimate>,
    pub(crate) notes: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Class {
    pub(crate) states: Vec<String>,
    pub(crate) recurrent: bool,
    pub(crate) period: Option<usize>,
}

/// How sure a chain estimated from observed moves is.
#[derive(Default, Serialize)]
pub(crate) struct Estimate {
    pub(crate) level: f64,
    pub(crate) seed: u64,
    pub(crate) moves: Vec<Move>,
    pub(crate) second_order: Option<markov::SecondOrder>,
    /// For each state, the interval of its probability in the law of its class.
    pub(crate) stationary: Option<Vec<[f64; 2]>>,
    /// This and the rest are the intervals of the outcome's figures of the same names.
    pub(crate) absorption: Option<ByState<Vec<[f64; 2]>>>,
    pub(crate) steps_to_absorption: Option<ByState<[f64; 2]>>,
    pub(crate) second_eigenvalue_modulus: Option<[f64; 2]>,
    pub(crate) mixing_time: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) distribution: Option<Vec<[f64; 2]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) steps_to_target: Option<Vec<[f64; 2]>>,
}

#[derive(Serialize)]
pub(crate) struct Move {
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) count: f64,
    pub(crate) probability: f64,
    pub(crate) interval: Option<[f64; 2]>,
}

/// A JSON object in the order of the states.
pub(crate) struct ByState<T>(pub(crate) Vec<(String, T)>);

impl<T> ByState<T> {
    pub(crate) fn of(
        chain: &markov::TransitionMatrix,
        states: &[usize],
        values: impl IntoIterator<Item = T>,
    ) -> Self {
        Self(
            states
                .iter()
                .map(|&state| chain.label(state))
                .zip(values)
                .collect(),
        )
    }
}

impl<T: Serialize> Serialize for ByState<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(state, value)| (state, value)))
    }
}

/// Rows of text under a caption. The first row is the header.
pub(crate) struct Listing {
    pub(crate) caption: String,
    pub(crate) rows: Vec<Vec<String>>,
}

impl Listing {
    /// The `rows` of these `columns`, in that order.
    fn of_columns(
        caption: &str,
        columns: &[Column<'_>],
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> Self {
        let header = columns.iter().map(|column| column.0.clone()).collect();
        let row = |row: usize| columns.iter().map(|column| column.1(row)).collect();
        Self::new(caption, header, rows.map(row))
    }

    fn new(
        caption: &str,
        header: Vec<String>,
        rows: impl ExactSizeIterator<Item = Vec<String>>,
    ) -> Self {
        let caption = match rows.len() {
            ..=LISTED_STATES => caption.into(),
            all => format!("{caption} ({LISTED_STATES} of {all} rows; --json has all)"),
        };
        let rows = [header]
            .into_iter()
            .chain(rows.take(LISTED_STATES))
            .collect();
        Self { caption, rows }
    }
}

/// Six significant digits.
pub(crate) fn figure(value: f64) -> String {
    match diagnostics::magnitude(value) {
        Some(power @ -4..=8) => diagnostics::rounded(value, (power - 5).min(0)),
        Some(_) => format!("{value:.5e}"),
        None => value.to_string(),
    }
}

/// The error is shown if it reaches the digits that are.
fn with_error(value: f64, relative_error: f64) -> String {
    if relative_error < 5e-7 {
        figure(value)
    } else {
        format!("{} ± {:.1e}", figure(value), value * relative_error)
    }
}

/// Only what follows from the question itself, or from a state declared absorbing, has no width.
fn span(interval: Option<[f64; 2]>) -> String {
    match interval {
        None => "-".into(),
        Some([low, high]) if low == high => "certain".into(),
        Some([low, high]) => format!("{} to {}", figure(low), figure(high)),
    }
}

/// A heading, and the cell in any row.
type Column<'a> = (String, Box<dyn Fn(usize) -> String + 'a>);

fn column<'a>(heading: impl Into<String>, cell: impl Fn(usize) -> String + 'a) -> Column<'a> {
    (heading.into(), Box::new(cell))
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

impl Outcome {
    fn recurrent(&self) -> impl Iterator<Item = (usize, &Class)> {
        (1..)
            .zip(&self.classes)
            .filter(|(_, class)| class.recurrent)
    }

    /// What the chain does in the long run, in plain words.
    pub(crate) fn verdict(&self) -> String {
        let periods: Vec<_> = self
            .recurrent()
            .map(|(_, class)| class.period.unwrap_or(1))
            .collect();
        match periods[..] {
            [1] => "From any start, the chain settles to its one stationary law.".into(),
            [period] => format!(
                "The chain has one stationary law, but cycles with period {period}, so it need not settle to it."
            ),
            _ => format!(
                "The chain has {} recurrent classes, each with its own stationary law: where it ends depends on where it starts.",
                periods.len()
            ),
        }
    }

    pub(crate) fn facts(&self) -> Vec<(String, String)> {
        let estimate = self.estimate.as_ref();
        let with_interval = |value: String, ends: Option<[String; 2]>| match ends {
            Some([low, high]) => format!("{value} ({}: {low} to {high})", self.interval_heading()),
            None => value,
        };
        let modulus = estimate
            .and_then(|it| it.second_eigenvalue_modulus)
            .map(|ends| ends.map(near_one));
        let mixing = estimate
            .and_then(|it| it.mixing_time)
            .map(|ends| ends.map(|steps| steps.to_string()));
        let relaxation = self.relaxation.flatten();
        let facts = [
            ("States", Some(self.states.len().to_string())),
            (
                "Second eigenvalue modulus",
                self.second_eigenvalue_modulus
                    .map(|it| with_interval(near_one(it), modulus)),
            ),
            (
                "Mixing time (steps to within 1/4)",
                self.mixing_time
                    .map(|steps| with_interval(steps.to_string(), mixing)),
            ),
            (
                "Spectral gap",
                relaxation.map(|it| with_error(it.gap, it.relative_error)),
            ),
            (
                "Relaxation time",
                relaxation.map(|it| with_error(it.time, it.relative_error)),
            ),
            (
                "Reversible",
                self.reversible
                    .map(|is| if is { "yes" } else { "no" }.into()),
            ),
            (
                "Error bound of the stationary law",
                self.error_bound.map(|bound| format!("{bound:.1e}")),
            ),
            (
                "Error bound of the distribution",
                self.distribution_error_bound
                    .map(|bound| format!("{bound:.1e}")),
            ),
            (
                "Seed of the intervals",
                self.estimate
                    .as_ref()
                    .map(|estimate| estimate.seed.to_string()),
            ),
        ];
        facts
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?)))
            .collect()
    }

    pub(crate) fn listings(&self) -> Vec<Listing> {
        let class_row = |(index, class): (usize, &Class)| {
            let mut states = class.states[..class.states.len().min(8)].join(", ");
            if class.states.len() > 8 {
                states += &format!(" and {} more", class.states.len() - 8);
            }
            let kind = if class.recurrent {
                "recurrent"
            } else {
                "transient"
            };
            let period = class.period.map_or("-".into(), |period| period.to_string());
            vec![(index + 1).to_string(), kind.into(), period, states]
        };
        let header = words(["class", "kind", "period", "states"]);
        let mut all = vec![Listing::new(
            "Classes",
            header,
            self.classes.iter().enumerate().map(class_row),
        )];
        all.push(self.state_listing());
        all.extend(self.absorption_listing());
        if let Some(Estimate { moves, .. }) = &self.estimate {
            let header = words([
                "from",
                "to",
                "count",
                "probability",
                &self.interval_heading(),
            ]);
            let row = |it: &Move| {
                vec![
                    it.from.clone(),
                    it.to.clone(),
                    it.count.to_string(),
                    figure(it.probability),
                    span(it.interval),
                ]
            };
            all.push(Listing::new(
                "Observed moves",
                header,
                moves.iter().map(row),
            ));
        }
        all
    }

    fn interval_heading(&self) -> String {
        let level = self.estimate.as_ref().map_or(0.0, |it| it.level);
        format!("{}% interval", 100.0 * level)
    }

    fn interval_column<'a>(&self, ends: impl Fn(usize) -> [f64; 2] + 'a) -> Column<'a> {
        column(self.interval_heading(), move |row| span(Some(ends(row))))
    }

    fn absorption_listing(&self) -> Option<Listing> {
        let ByState(ends) = self.absorption.as_ref().filter(|ends| !ends.0.is_empty())?;
        let ByState(steps) = self
            .steps_to_absorption
            .as_ref()
            .or(self.time_to_absorption.as_ref())?;
        let estimate = self.estimate.as_ref();
        let mut columns = vec![
            column("from", |row| ends[row].0.clone()),
            column(
                if self.is_timed {
                    "mean time"
                } else {
                    "mean steps"
                },
                |row| figure(steps[row].1),
            ),
        ];
        if let Some(ByState(intervals)) = estimate.and_then(|it| it.steps_to_absorption.as_ref()) {
            columns.push(self.interval_column(|row| intervals[row].1));
        }
        for (class, (number, _)) in self.recurrent().take(LISTED_CLASSES).enumerate() {
            columns.push(column(format!("ends in class {number}"), move |row| {
                figure(ends[row].1[class])
            }));
            if let Some(ByState(intervals)) = estimate.and_then(|it| it.absorption.as_ref()) {
                columns.push(self.interval_column(move |row| intervals[row].1[class]));
            }
        }
        Some(Listing::of_columns("Absorption", &columns, 0..ends.len()))
    }

    fn state_listing(&self) -> Listing {
        let laws = self.stationary.as_deref().unwrap_or_default();
        let listed = &laws[..laws.len().min(LISTED_CLASSES)];
        let estimate = self.estimate.as_ref();
        let mut columns = vec![column("state", |state| self.states[state].clone())];
        for ((number, _), law) in self.recurrent().zip(listed) {
            let name = if laws.len() == 1 {
                "stationary".into()
            } else {
                format!("law of class {number}")
            };
            columns.push(column(name, |state| figure(law[state])));
        }
        if let Some(intervals) = estimate.and_then(|it| it.stationary.as_ref()) {
            columns.push(self.interval_column(|state| intervals[state]));
        }
        for (name, values, intervals) in [
            (
                if self.is_timed {
                    "after the time"
                } else {
                    "after the steps"
                },
                &self.distribution,
                estimate.and_then(|it| it.distribution.as_ref()),
            ),
            (
                "mean steps to target",
                &self.steps_to_target,
                estimate.and_then(|it| it.steps_to_target.as_ref()),
            ),
            ("mean time to target", &self.time_to_target, None),
        ] {
            columns.extend(
                values
                    .as_ref()
                    .map(|values| column(name, |state| figure(values[state]))),
            );
            columns
                .extend(intervals.map(|intervals| self.interval_column(|state| intervals[state])));
        }
        let mut order: Vec<usize> = (0..self.states.len()).collect();
        let crowded = order.len() > LISTED_STATES && !listed.is_empty();
        if crowded {
            let mass = |state: usize| listed.iter().map(|law| law[state]).sum::<f64>();
            order.sort_by(|&a, &b| mass(b).total_cmp(&mass(a)));
        }
        let mut caption = String::from(if crowded {
            "Likeliest states"
        } else {
            "States"
        });
        if laws.len() > LISTED_CLASSES {
            caption += &format!(", with {LISTED_CLASSES} of {} laws", laws.len());
        }
        Listing::of_columns(&caption, &columns, order.into_iter())
    }
}

/// Near 1 it is the gap that matters.
fn near_one(modulus: f64) -> String {
    match 1.0 - modulus {
        gap if gap > 0.0 && gap < 1e-4 => format!("1 - {gap:.2e}"),
        _ => figure(modulus),
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Listing { caption, rows } in self.listings() {
            writeln!(f, "{caption}")?;
            let width = |column: usize| {
                rows.iter()
                    .map(|row| printable(&row[column]).chars().count())
                    .max()
            };
            let widths: Vec<_> = (0..rows[0].len()).filter_map(width).collect();
            for row in &rows {
                let cells = row
                    .iter()
                    .zip(&widths)
                    .map(|(cell, &width)| format!("  {:1$}", printable(cell), width.min(80)));
                writeln!(f, "{}", cells.collect::<String>().trim_end())?;
            }
            writeln!(f)?;
        }
        (self.facts().iter()).try_for_each(|(name, value)| writeln!(f, "{name}: {value}"))?;
        write!(f, "\n{}", self.verdict())
    }
}
