//! What `ergodic markov --report` shows.

use markov::TransitionMatrix;
use report::ChainPage;

use super::outcome::Outcome;

/// `distances` pairs steps with the distance to the limit from the worst start.
pub(super) fn render(
    title: &str,
    chain: &TransitionMatrix,
    outcome: &Outcome,
    distances: Option<Vec<(u64, f64)>>,
) -> String {
    let laws = outcome.stationary.as_deref().unwrap_or_default();
    let recurrent = (1..)
        .zip(&outcome.classes)
        .filter(|(_, class)| class.recurrent);
    let caption = |number: usize| match laws.len() {
        1 => "Stationary law".into(),
        _ => format!("Stationary law of class {number}"),
    };
    let mut page = ChainPage::new(title, chain);
    page.verdict = outcome.verdict();
    page.notes = &outcome.notes;
    page.facts = outcome.facts();
    page.laws = (laws.iter().zip(recurrent))
        .map(|(law, (number, _))| (caption(number), &law[..]))
        .collect();
    page.distances = distances;
    page.tables = outcome
        .listings()
        .into_iter()
        .map(|listing| (listing.caption, listing.rows))
        .collect();
    page.render()
}
