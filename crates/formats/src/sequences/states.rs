//! Numbering the states of histories.

use super::cells::{Cells, Histories};
use crate::error::{Fault, excerpt};
use crate::reading::Reading;
use crate::text::{Value, folded, note_on_look_alikes};

/// Unbroken runs of observed states.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sequences {
    /// The states: numbers ascending, then words sorted ignoring case.
    pub labels: Vec<String>,
    /// Places in `labels`. A missing observation ends a run.
    pub runs: Vec<Vec<usize>>,
    /// The layout, which columns took which role, and what was left out.
    pub reading: Reading,
    /// What else was merged or assumed.
    pub notes: Vec<String>,
}

/// One spelling of a state.
struct Spelling {
    /// Infinite for a word.
    number: f64,
    /// Spellings of one state agree in these two.
    folded: (String, String),
    code: u32,
}

impl Spelling {
    fn of(cells: &Cells, code: u32) -> Option<Self> {
        let text = cells.text(code);
        let (number, exact) = match cells.value(code) {
            Value::Missing => return None,
            Value::Number(number, _) => (number + 0.0, text),
            // In short names such as the genotypes AA and Aa, case is meant.
            Value::Text if text.chars().count() <= 2 => (f64::INFINITY, text),
            Value::Text => (f64::INFINITY, ""),
        };
        Some(Self {
            number,
            folded: (folded(text), exact.into()),
            code,
        })
    }
}

/// Numbers the states in sorted order, and breaks the histories at missing cells.
pub(super) fn number_states(cells: &Cells, histories: Histories) -> Result<Sequences, Fault> {
    let Histories {
        runs,
        reading,
        mut notes,
    } = histories;
    let mut counts = vec![0_usize; cells.texts.len()];
    for &code in runs.iter().flatten() {
        counts[code as usize] += 1;
    }
    let used = || (0..cells.texts.len() as u32).filter(|&code| counts[code as usize] > 0);
    let mut spellings: Vec<_> = used()
        .filter_map(|code| Spelling::of(cells, code))
        .collect();
    spellings.sort_by(|a, b| {
        a.number
            .total_cmp(&b.number)
            .then_with(|| a.folded.cmp(&b.folded))
    });
    let (mut states, mut labels) = (vec![None; cells.texts.len()], Vec::new());
    for group in spellings.chunk_by(|a, b| a.folded == b.folded) {
        for spelling in group {
            states[spelling.code as usize] = Some(labels.len());
        }
        labels.push(cells.text(group[0].code).to_owned());
    }
    if spellings.len() > labels.len() {
        notes.push("States that differ only in letter case or width are taken as one.".into());
    }
    notes.extend(note_on_look_alikes(
        labels.iter().map(String::as_str),
        "states",
    ));
    if let Some(pair) = spellings
        .windows(2)
        .find(|pair| pair[0].number.is_finite() && pair[0].number == pair[1].number)
    {
        let [one, other] = [0, 1].map(|at| excerpt(cells.text(pair[at].code)));
        notes.push(format!(
            "{one} and {other} are the same number, but are taken as two states."
        ));
    }

    let state = |code: &u32| states[*code as usize];
    let gaps = || used().filter(|code| state(code).is_none());
    let missing: usize = gaps().map(|code| counts[code as usize]).sum();
    if let Some(code) = gaps().next_back() {
        let mark = excerpt(cells.text(code));
        notes.push(format!(
            "Missing observations: {missing}, such as {mark}. No move is counted across one."
        ));
    }
    let pieces = runs
        .iter()
        .flat_map(|run| run.split(|code| state(code).is_none()));
    let pieces = pieces.filter(|run| !run.is_empty());
    let runs: Vec<Vec<_>> = pieces
        .map(|run| run.iter().filter_map(state).collect())
        .collect();
    if runs.iter().all(|run| run.len() < 2) {
        return Err("no state is followed by another, so there are no moves to count".into());
    }
    Ok(Sequences {
        labels,
        runs,
        reading,
        notes,
    })
}
