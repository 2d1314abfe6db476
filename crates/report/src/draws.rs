//! The report on a run's draws.

use diagnostics::{Draws, ParameterSummary, Summary};
use mc_core::Statistic;
use rayon::prelude::*;

use super::frame::{self, escape};
use super::{Check, checks, forest, pairs, plots};

/// The most parameters that get plots, and the most that get a row. They bound the page's size.
const PLOTTED: usize = 40;
const LISTED: usize = 10_000;

/// What a report on draws shows. The [crate docs](crate) have an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page<'a> {
    /// The heading.
    pub title: &'a str,
    /// Labelled values shown under the verdict.
    pub facts: Vec<(String, String)>,
    /// Sentences that a reader should know, such as the priors and any rows that were dropped.
    pub notes: Vec<String>,
    /// The draws, burn-in included.
    pub draws: &'a Draws,
    /// The draws of each chain that the summary leaves out.
    pub burn_in: usize,
    /// The summary of the draws after burn-in.
    pub summary: &'a Summary,
    /// The kernel Stein discrepancy of the first 1, 2, ... draws.
    pub ksd_trace: Option<&'a [f64]>,
    /// The model against its data.
    pub checks: &'a [Check],
    /// Further rows that only the forest plot shows, such as the effects of levels.
    pub details: &'a [ParameterSummary],
}

/// A page's summary is not that of its draws, or a check's replicates are not those of its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the parts of the report name different parameters or rows")]
pub struct Mismatch;

impl<'a> Page<'a> {
    /// The page with no facts, notes or burn-in.
    pub fn new(title: &'a str, draws: &'a Draws, summary: &'a Summary) -> Self {
        Self {
            title,
            facts: Vec::new(),
            notes: Vec::new(),
            draws,
            burn_in: 0,
            summary,
            ksd_trace: None,
            checks: &[],
            details: &[],
        }
    }

    /// The report as one HTML page that needs no other file.
    ///
    /// # Errors
    /// If the summary and the draws name different parameters.
    pub fn render(&self) -> Result<String, Mismatch> {
        let names = self.summary.parameters.iter().map(|row| &row.name);
        names
            .eq(self.draws.names())
            .then(|| render(self))
            .ok_or(Mismatch)
    }
}

/// A parameter with its column in the draws and the number of problems that name it.
struct Row<'a> {
    column: usize,
    problems: usize,
    summary: &'a ParameterSummary,
}

fn render(page: &Page<'_>) -> String {
    let rows = worst_first(page.summary);
    let mut body = verdict(page) + &frame::facts(&page.facts);
    body += &forest::section(page.summary, page.details);
    body += &checks::section(page.checks);
    body += &pairs::section(page.draws, page.burn_in);
    if !page.notes.is_empty() {
        body += &format!("<h2>Notes</h2>{}", frame::list(&page.notes));
    }
    body += &table(&rows);
    if let Some(note) = &page.summary.bias_note {
        body += &format!("<p class=\"aside\">{}</p>", escape(note));
    }
    if let Some(trace) = page.ksd_trace.filter(|trace| !trace.is_empty()) {
        body += "<h2>Kernel Stein discrepancy</h2><p class=\"aside\">It keeps falling when the \
                 draws follow the target, and levels off when they are biased. It can miss a \
                 separate mode.</p>";
        body += &plots::ksd(trace);
    }
    body += &sections(page, &rows);
    frame::document(page.title, &body)
}

fn worst_first(summary: &Summary) -> Vec<Row<'_>> {
    let row = |(column, problems): (usize, usize)| Row {
        column,
        problems,
        summary: &summary.parameters[column],
    };
    let mut rows: Vec<_> = summary.worst_first().into_iter().map(row).collect();
    // Where all get plots, those without problems keep the order that the user knows.
    if rows.len() <= PLOTTED {
        rows.sort_by_key(|row| (row.problems == 0).then_some(row.column));
    }
    rows
}

fn verdict(page: &Page<'_>) -> String {
    let verdict = &page.summary.verdict;
    if verdict.ok && !page.checks.iter().all(Check::is_calibrated) {
        return "<section class=\"verdict\"><h2>Nothing speaks against the draws</h2><p class=\"flag\">▲ But the \
                model does not fit its data well: see the checks below.</p></section>"
            .into();
    }
    if verdict.ok {
        let aside = if !page.notes.is_empty() {
            "<p>The notes below say what was assumed and found.</p>"
        } else {
            ""
        };
        return format!(
            "<section class=\"verdict\"><h2>Nothing speaks against this result</h2>{aside}</section>"
        );
    }
    let problems = frame::list(verdict.problems.iter().map(|problem| &problem.message));
    format!(
        "<section class=\"verdict failed\"><h2>Do not trust this result yet</h2>{problems}</section>"
    )
}

fn table(rows: &[Row<'_>]) -> String {
    let header = [
        "Parameter",
        "Mean",
        "MCSE",
        "SD",
        "5%",
        "50%",
        "95%",
        "Bulk ESS",
        "Tail ESS",
        "R-hat",
        "Note",
    ];
    let biased = rows.iter().any(|row| row.summary.bias.is_some());
    let header = with_biases(header.into(), biased.then_some(["Bias", "SD bias"]), 1);
    let lines: String = rows
        .iter()
        .take(LISTED)
        .enumerate()
        .map(|(place, row)| line(place, row, biased))
        .collect();
    let mut html = format!(
        "<h2>Estimates</h2><div class=\"scroll\" tabindex=\"0\"><table><thead><tr><th>{}</thead>\n{lines}</table></div>",
        header.join("<th>")
    );
    if rows.len() > LISTED {
        html += &format!(
            "<p class=\"aside\">These are the worst {LISTED} of {} parameters. The JSON summary has them all.</p>",
            rows.len()
        );
    }
    html
}

/// Puts the two `biases` after the error of the mean and after the sd, in `cells` whose mean is at `mean`.
fn with_biases<T>(mut cells: Vec<T>, biases: Option<[T; 2]>, mean: usize) -> Vec<T> {
    if let Some([of_mean, of_sd]) = biases {
        cells.insert(mean + 3, of_sd);
        cells.insert(mean + 2, of_mean);
    }
    cells
}

fn line(place: usize, row: &Row<'_>, biased: bool) -> String {
    let summary = row.summary;
    let [_, cells @ ..] = summary.cells();
    let cells = with_biases(cells.into(), biased.then(|| summary.bias_cells()), 0);
    let mut name = escape(&summary.name);
    if place < PLOTTED {
        name = format!("<a href=\"#p{}\">{name}</a>", row.column);
    }
    format!(
        "<tr><td>{name}<td>{}<td>{}\n",
        cells.join("<td>"),
        remark(row)
    )
}

fn remark(row: &Row<'_>) -> String {
    let note = row.summary.note.map(|note| note.to_string());
    if row.problems == 0 {
        return note.unwrap_or_default();
    }
    format!(
        "<span class=\"flag\">▲ {}</span>",
        note.as_deref().unwrap_or("see the verdict")
    )
}

fn sections(page: &Page<'_>, rows: &[Row<'_>]) -> String {
    let flags = page.draws.statistics().column(Statistic::Divergent.name());
    let divergences: Vec<f64> = (flags.iter().flatten())
        .flat_map(|chain| chain.iter().enumerate())
        .filter_map(|(draw, &flag)| (flag > 0.0).then_some(draw as f64 + 1.0))
        .collect();
    let mut html = String::from(
        "<h2>Chains</h2><p class=\"aside\">In a healthy run the traces and densities overlap, \
         the ranks are level and the autocorrelation soon falls to zero.",
    );
    if page.burn_in > 0 {
        html += " The shaded draws are burn-in, and only the traces show them.";
    }
    if !divergences.is_empty() {
        html += " Black ticks mark divergences.";
    }
    if rows.len() > PLOTTED {
        html += &format!(
            " The worst {PLOTTED} of {} parameters are plotted.",
            rows.len()
        );
    }
    html += "</p>\n";
    html.par_extend(rows.par_iter().take(PLOTTED).map(|row| {
        let chains: Vec<_> = page
            .draws
            .chains()
            .iter()
            .map(|chain| chain.column(row.column))
            .collect();
        format!(
            "<section class=\"parameter\" id=\"p{}\"><h3>{}</h3><small>{}</small>{}</section>\n",
            row.column,
            escape(&row.summary.name),
            remark(row),
            plots::parameter(&chains, page.burn_in, &divergences)
        )
    }));
    html
}
