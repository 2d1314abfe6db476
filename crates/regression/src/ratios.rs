//! Coefficients as odds, rate or time ratios, where the link makes them so.

use diagnostics::{ParameterSummary, magnitude, printable, rounded};
use inference::{Finding, Fit};
use serde_json::json;

use crate::{Regression, Response};

/// More ratios than this are left to the JSON.
const MOST_SHOWN: usize = 100;

/// A name and three figures.
type Line = (String, [String; 3]);

/// A ratio and its interval, to about two digits of the interval's shorter side.
fn cells([median, low, high]: [f64; 3]) -> [String; 3] {
    let last = magnitude((median - low).min(high - median)).map_or(-3, |first| first - 1);
    [median, low, high].map(|value| {
        let own = magnitude(value).unwrap_or(0);
        rounded(value, last.max(own - 5).min(own - 1))
    })
}

impl Regression {
    /// Gives `fit` central intervals of the probability `level`, in its table and for its ratios. A fit has them at 0.9
    /// already.
    pub fn set_level(&self, fit: &mut Fit, level: f64) {
        fit.set_level(level);
        let encoding = self.encoding();
        let Some(kind) = encoding.family.rules().ratio() else {
            return;
        };
        let is_ordinal = encoding.family.response() == Response::Rank;
        let terms = encoding.terms() - usize::from(is_ordinal);
        let coefficients = fit
            .summary
            .parameters
            .iter()
            .take(terms * encoding.linear_predictors())
            .enumerate();
        let is_slope =
            |place: usize| is_ordinal || !encoding.intercept || !place.is_multiple_of(terms);
        let ratio = |row: &ParameterSummary| {
            Some((
                row.name.clone(),
                [row.q50?, row.interval?[0], row.interval?[1]].map(f64::exp),
            ))
        };
        let ratios = Vec::from_iter(
            coefficients
                .filter(|each| is_slope(each.0))
                .filter_map(|each| ratio(each.1)),
        );

        let [low, high] = fit.summary.interval_labels();
        let rows = ratios
            .iter()
            .map(|(name, figures)| (printable(name), cells(*figures)));
        let lines = Vec::from_iter(
            [(kind.into(), ["50%".into(), low, high])]
                .into_iter()
                .chain(rows),
        );
        let width = |cell: &dyn Fn(&Line) -> &String| {
            lines
                .iter()
                .map(|line| cell(line).chars().count())
                .max()
                .unwrap_or(0)
        };
        let (first, rest) = (
            width(&|line| &line.0),
            [0, 1, 2].map(|k| width(&|line| &line.1[k])),
        );
        let line = |(name, [a, b, c]): &(String, [String; 3])| {
            format!(
                "{name:first$}  {a:>0$}  {b:>1$}  {c:>2$}",
                rest[0], rest[1], rest[2]
            )
        };
        let entry = |(name, [median, low, high]): &(String, [f64; 3])| json!({"name": name, "kind": kind, "q50": median, "interval": [low, high]});
        let finding = Finding {
            key: "ratios".into(),
            value: ratios.iter().map(entry).collect(),
            text: (1..=MOST_SHOWN)
                .contains(&ratios.len())
                .then(|| Vec::from_iter(lines.iter().map(line)).join("\n")),
        };
        fit.findings.retain(|other| other.key != finding.key);
        fit.findings.insert(0, finding);
    }
}
