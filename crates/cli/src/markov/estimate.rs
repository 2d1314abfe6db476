//! A chain from counts or sequences.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use formats::SequenceOptions;
use markov::{Counts, Error, TransitionMatrix};
use ndarray::Array2;

use super::input::{Cells, Written};
use super::outcome::{Estimate, Move};
use super::{Args, Input, optional};

/// Intervals come as full matrices.
const INTERVAL_STATES: usize = 1000;

pub(super) fn read(args: &Args, notes: &mut Vec<String>) -> Result<(TransitionMatrix, Estimate)> {
    let written = match args.input {
        Input::Sequence => observed(args, notes)?,
        Input::Matrix | Input::Counts => Written::read(args)?,
    };
    let (states, mut counts) = (written.states, BTreeMap::new());
    let seen = written.entries().filter(|cell| cell.2 > 0.0);
    seen.for_each(|(from, to, count)| *counts.entry((from, to)).or_insert(0.0) += count);
    let labels: Vec<_> = (0..states).map(|state| written.label(state)).collect();
    let is_left = |state| counts.range((state, 0)..(state + 1, 0)).next().is_some();
    let unleft: Vec<_> = (0..states).filter(|&state| !is_left(state)).collect();
    let unleft_labels = || unleft.iter().map(|&state| &labels[state]);
    if let Some(label) = unleft_labels().find(|label| !args.absorbing.contains(label)) {
        bail!(args.fault(format!("no move from {label:?} was seen, so its row cannot be estimated; if it is never left, pass --absorbing {label:?}, or else remove it")));
    }
    if let Some(label) =
        (args.absorbing.iter()).find(|label| unleft_labels().all(|own| own != *label))
    {
        bail!(args.fault(format!(
            "--absorbing names {label:?}, which is not a state with an empty row; leave it out"
        )));
    }
    let entries = || {
        let seen = counts.iter().map(|(&(from, to), &count)| (from, to, count));
        seen.chain(unleft.iter().map(|&state| (state, state, 1.0)))
    };
    let chain =
        TransitionMatrix::from_graph(states, entries()).and_then(|it| it.with_labels(&labels));
    let chain = chain.map_err(|cause| args.fault(cause))?;

    let intervals = if states <= INTERVAL_STATES {
        let mut table = Array2::zeros((states, states));
        entries().for_each(|(from, to, count)| table[[from, to]] = count);
        Counts::new(table)?
            .with_labels(&labels)?
            .intervals(args.level, args.seed)
    } else {
        Err(Error::TooLarge {
            what: "a chain with intervals",
            states,
            limit: INTERVAL_STATES,
        })
    };
    let intervals = optional("The intervals are", intervals, notes);
    let moves = counts.iter().map(|(&(from, to), &count)| Move {
        from: labels[from].clone(),
        to: labels[to].clone(),
        count,
        probability: chain.probability(from, to),
        interval: (intervals.as_ref()).map(|it| [it.lower[[from, to]], it.upper[[from, to]]]),
    });
    let moves = moves.collect();
    if intervals.is_some() && counts.len() < states * (states - unleft.len()) {
        notes.push("The classes and the stationary intervals take it that a move never seen cannot happen.".into());
    }
    let stationary = intervals.map(|it| {
        (0..states)
            .map(|state| [it.stationary_lower[state], it.stationary_upper[state]])
            .collect()
    });
    Ok((
        chain,
        Estimate {
            level: args.level,
            seed: args.seed,
            moves,
            stationary,
        },
    ))
}

fn observed(args: &Args, notes: &mut Vec<String>) -> Result<Written> {
    let options = SequenceOptions {
        header: (args.header || args.no_header).then_some(args.header),
        letters: args.letters,
        encoding: args.encoding.clone(),
    };
    let file = formats::read_sequences(&args.file, &options)?;
    notes.extend(file.notes);
    let moves = file.runs.iter().flat_map(|run| run.windows(2));
    Ok(Written {
        states: file.labels.len(),
        cells: Cells::Sparse(moves.map(|pair| (pair[0], pair[1], 1.0)).collect()),
        labels: Some(file.labels),
    })
}
