//! What is found about a chain, as JSON and as text.

use std::fmt;

use diagnostics::printable;
use serde::{Serialize, Serializer};

/// The most states, and the most classes, that text and reports list.
const LISTED_STATES: usize = 200;
const LISTED_CLASSES: usize = 8;

#[derive(Default, Serialize)]
pub(crate) struct Outcome {
    pub(crate) states: Vec<String>,
    pub(crate) classes: Vec<Class>,
    pub(crate) stationary: Option<Vec<Vec<f64>>>,
    /// On the summed error of each law, if any was found by iteration.
    pub(crate) error_bound: Option<f64>,
    pub(crate) second_eigenvalue_modulus: Option<f64>,
    pub(crate) mixing_time: Option<u64>,
    pub(crate) reversible: Option<bool>,
    pub(crate) absorption: Option<ByState<Vec<f64>>>,
    pub(crate) steps_to_absorption: Option<ByState<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) distribution: Option<Vec<f64>>,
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
#[derive(Serialize)]
pub(crate) struct Estimate {
    pub(crate) level: f64,
    pub(crate) seed: u64,
    pub(crate) moves: Vec<Move>,
    /// For each state, the interval of its probability in the law of its class.
    pub(crate) stationary: Option<Vec<[f64; 2]>>,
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

fn span(interval: Option<[f64; 2]>) -> String {
    interval.map_or("-".into(), |[low, high]| {
        format!("{} to {}", figure(low), figure(high))
    })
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
        let facts = [
            ("States", Some(self.states.len().to_string())),
            (
                "Second eigenvalue modulus",
                self.second_eigenvalue_modulus.map(near_one),
            ),
            (
                "Mixing time (steps to within 1/4)",
                self.mixing_time.map(|steps| steps.to_string()),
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
        if let Some((ends, steps)) = self
            .absorption
            .as_ref()
            .zip(self.steps_to_absorption.as_ref())
            .filter(|(ends, _)| !ends.0.is_empty())
        {
            let mut header = words(["from", "mean steps"]);
            header.extend(
                self.recurrent()
                    .take(LISTED_CLASSES)
                    .map(|(number, _)| format!("ends in class {number}")),
            );
            let rows = ends
                .0
                .iter()
                .zip(&steps.0)
                .map(|((state, ends), (_, steps))| {
                    let numbers = [steps].into_iter().chain(ends.iter().take(LISTED_CLASSES));
                    [state.clone()]
                        .into_iter()
                        .chain(numbers.copied().map(figure))
                        .collect()
                });
            all.push(Listing::new("Absorption", header, rows));
        }
        if let Some(Estimate { moves, level, .. }) = &self.estimate {
            let header = words([
                "from",
                "to",
                "count",
                "probability",
                &format!("{}% interval", 100.0 * level),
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

    fn state_listing(&self) -> Listing {
        let laws = self.stationary.as_deref().unwrap_or_default();
        let mut columns: Vec<(String, &Vec<f64>)> = Vec::new();
        for ((number, _), law) in self.recurrent().zip(laws).take(LISTED_CLASSES) {
            let name = if laws.len() == 1 {
                "stationary".into()
            } else {
                format!("law of class {number}")
            };
            columns.push((name, law));
        }
        let stationary = columns.len();
        columns.extend(
            self.distribution
                .iter()
                .map(|law| ("after the steps".into(), law)),
        );
        columns.extend(
            self.steps_to_target
                .iter()
                .map(|steps| ("mean steps to target".into(), steps)),
        );
        let intervals = self
            .estimate
            .as_ref()
            .and_then(|it| Some((it.level, it.stationary.as_ref()?)));
        let mut header = words(["state"]);
        header.extend(columns.iter().map(|(name, _)| name.clone()));
        header.splice(
            stationary + 1..stationary + 1,
            intervals.map(|(level, _)| format!("{}% interval", 100.0 * level)),
        );
        let mut order: Vec<usize> = (0..self.states.len()).collect();
        let crowded = order.len() > LISTED_STATES && stationary > 0;
        if crowded {
            let mass = |state: usize| {
                columns[..stationary]
                    .iter()
                    .map(|(_, law)| law[state])
                    .sum::<f64>()
            };
            order.sort_by(|&a, &b| mass(b).total_cmp(&mass(a)));
        }
        let rows = order.into_iter().map(|state| {
            let mut row = vec![self.states[state].clone()];
            row.extend(columns.iter().map(|(_, values)| figure(values[state])));
            row.splice(
                stationary + 1..stationary + 1,
                intervals.map(|(_, all)| span(Some(all[state]))),
            );
            row
        });
        let mut caption = String::from(if crowded {
            "Likeliest states"
        } else {
            "States"
        });
        if laws.len() > LISTED_CLASSES {
            caption += &format!(", with {LISTED_CLASSES} of {} laws", laws.len());
        }
        Listing::new(&caption, header, rows)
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
