//! The report on a finite Markov chain.

use markov::TransitionMatrix;

use super::chart::Chart;
use super::frame::{self, escape, figure};
use super::scale::Scale;

/// The most cells along a side of the heat map, and the most bars. Further states are pooled.
const CELLS: usize = 64;
/// The most states whose names fit along an axis.
const NAMED: usize = 20;
const LAWS: usize = 4;

/// What a report on a finite Markov chain shows.
///
/// ```
/// let chain = markov::TransitionMatrix::new(ndarray::array![[0.9, 0.1], [0.5, 0.5]])?;
/// let mut page = report::ChainPage::new("Weather", &chain);
/// page.laws = vec![("Stationary law".into(), &[5.0 / 6.0, 1.0 / 6.0])];
/// assert!(page.render().contains("Stationary law"));
/// # Ok::<(), markov::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChainPage<'a> {
    /// The heading.
    pub title: &'a str,
    /// The chain, which is drawn as a heat map.
    pub chain: &'a TransitionMatrix,
    /// What kind of chain it is, in a sentence.
    pub verdict: String,
    /// Sentences shown under that.
    pub notes: &'a [String],
    /// Labelled values.
    pub facts: Vec<(String, String)>,
    /// Captioned laws over the states. The first four are drawn.
    pub laws: Vec<(String, &'a [f64])>,
    /// Steps, each with the distance to the limit from the worst start.
    pub distances: Option<Vec<(u64, f64)>>,
    /// Captioned tables of text, each with its header first.
    pub tables: Vec<(String, Vec<Vec<String>>)>,
}

impl<'a> ChainPage<'a> {
    /// The page with only the heat map.
    pub fn new(title: &'a str, chain: &'a TransitionMatrix) -> Self {
        Self {
            title,
            chain,
            verdict: format!("A chain of {} states", chain.states()),
            notes: &[],
            facts: Vec::new(),
            laws: Vec::new(),
            distances: None,
            tables: Vec::new(),
        }
    }

    /// The report as one HTML page that needs no other file.
    pub fn render(&self) -> String {
        let chain = self.chain;
        let mut body = format!(
            "<section class=\"verdict\"><h2>{}</h2>{}</section>",
            escape(&self.verdict),
            frame::list(self.notes)
        );
        body += &frame::facts(&self.facts);
        let pool = chain.states().div_ceil(CELLS);
        let pooled = if pool > 1 {
            format!(", in blocks of {pool} states")
        } else {
            String::new()
        };
        body += "<div class=\"plots three\">";
        body += &figure(
            &format!("Moves, from row to column{pooled}"),
            &heat_map(chain, pool),
        );
        for (caption, law) in self.laws.iter().take(LAWS) {
            body += &figure(&format!("{caption}{pooled}"), &bars(law, pool));
        }
        body += &match &self.distances {
            Some(points) => figure(
                "Distance to the limit, from the worst start",
                &decay(points),
            ),
            None => figure(
                "Distance to the limit",
                "<p>No plot: see the notes above.</p>",
            ),
        };
        body += "</div>";
        body.extend(
            self.tables
                .iter()
                .map(|(caption, rows)| table(caption, rows)),
        );
        frame::document(self.title, &body)
    }
}

fn heat_map(chain: &TransitionMatrix, pool: usize) -> String {
    let (states, side) = (chain.states(), chain.states().div_ceil(pool));
    let mut shares = vec![0.0; side * side];
    for from in 0..states {
        let members = pool.min(states - from / pool * pool) as f64;
        chain
            .row(from)
            .for_each(|(to, p)| shares[from / pool * side + to / pool] += p / members);
    }
    let (size, mut shapes) = (220.0 / side as f64, String::new());
    let place = |index: usize| 68.0 + size * index as f64;
    // The square root keeps rare moves visible, and the floor tells them from impossible ones.
    let shade = |share: f64| 0.06 + 0.94 * share.sqrt();
    for (cell, &share) in shares.iter().enumerate().filter(|(_, share)| **share > 0.0) {
        let (from, to) = (cell / side, cell % side);
        let hint = escape(&format!(
            "{} to {}: {share:.3e}",
            chain.label(from * pool),
            chain.label(to * pool)
        ));
        shapes += &format!(
            r#"<rect x="{:.2}" y="{:.2}" width="{size:.2}" height="{size:.2}" opacity="{:.2}"><title>{hint}</title></rect>"#,
            place(to),
            place(from) - 18.0,
            shade(share)
        );
    }
    for index in (0..side).step_by(side.div_ceil(NAMED)) {
        let label = chain.label(index * pool);
        let short: String = label.chars().take(9).collect();
        let name = escape(&if short == label { short } else { short + "…" });
        let middle = place(index) + size / 2.0;
        shapes += &format!(
            r#"<text x="65" y="{:.0}" text-anchor="end">{name}</text><text transform="translate({:.0} 47) rotate(-50)">{name}</text>"#,
            middle - 15.0,
            middle + 2.0
        );
    }
    for (x, share) in (68..).step_by(57).zip([0.01, 0.1, 0.5, 1.0]) {
        shapes += &format!(
            r#"<rect x="{x}" y="278" width="14" height="10" opacity="{:.2}"/><text x="{}" y="287">{share}</text>"#,
            shade(share),
            x + 18
        );
    }
    format!(
        r#"<svg class="heat" viewBox="0 0 300 294" role="img" aria-label="Heat map of the transition matrix">{shapes}<path class="rule" d="M68 50h220v220h-220z"/></svg>"#
    )
}

fn bars(law: &[f64], pool: usize) -> String {
    let heights: Vec<f64> = law.chunks(pool).map(|block| block.iter().sum()).collect();
    let x = Scale::linear([0.5, (heights.len() * pool) as f64 + 0.5]).whole();
    let y = Scale::linear(heights.iter().map(|height| 1.05 * height).chain([0.0]));
    let mut chart = Chart::new(x, y, "state, in the matrix's order").with_grid();
    let edge = |place: f64| 0.5 + place * pool as f64;
    let bar =
        |(k, &height): (usize, &f64)| [edge(k as f64 + 0.1)..edge(k as f64 + 0.9), 0.0..height];
    chart.boxes("s0 solid", heights.iter().enumerate().map(bar));
    chart.finish("Stationary law")
}

fn decay(points: &[(u64, f64)]) -> String {
    let x = Scale::linear(points.iter().map(|point| point.0 as f64).chain([0.0, 5.0]));
    // Below this, a distance is round-off.
    let floored = points
        .iter()
        .map(|&(steps, distance)| (steps as f64, distance.max(1e-12)));
    let y = Scale::log(floored.clone().map(|point| point.1).chain([1.0, 0.1]));
    let mut chart = Chart::new(x, y, "steps").with_grid();
    chart.line("s0", floored);
    chart.finish("Distance to the limit over time")
}

fn table(caption: &str, rows: &[Vec<String>]) -> String {
    let row = |(index, cells): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        let cells: String = cells
            .iter()
            .map(|cell| format!("<{tag}>{}</{tag}>", escape(cell)))
            .collect();
        format!("<tr>{cells}</tr>")
    };
    let rows: String = rows.iter().enumerate().map(row).collect();
    format!(
        "<h2>{}</h2><div class=\"scroll\"><table class=\"narrow\">{rows}</table></div>\n",
        escape(caption)
    )
}
