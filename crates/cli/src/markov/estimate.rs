//! A chain from counts or sequences.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use markov::{Counts, Error, SecondOrder, TransitionMatrix};
use ndarray::Array2;

use super::input::Written;
use super::outcome::{ByState, Estimate, Move};
use super::{Args, optional};

/// Intervals come as full matrices.
const INTERVAL_STATES: usize = 1000;
/// Past this size, thousands of spectra and mixing times take more than a second or so.
const MIXING_INTERVAL_STATES: usize = 20;

pub(super) fn read(args: &Args, notes: &mut Vec<String>) -> Result<(TransitionMatrix, Estimate)> {
    let written = Written::read(args, notes)?;
    if let Some(test) = written.second_order.filter(SecondOrder::is_significant) {
        notes.push(format!("The next state depends on the one before the present (chi-squared {:.1} on {} degrees of freedom, p below {:.0e}), so these histories do not follow one Markov chain. Figures beyond a single step, and their intervals, may mislead. Try pairs of states as the states, or split the histories into groups.", test.statistic, test.degrees_of_freedom, 10_f64.powf(test.p_value.max(1e-16).log10().ceil())));
    }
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
    let never_left = |label: &String| {
        let state = labels.iter().position(|own| own == label)?;
        let mut moves = counts.range((state, 0)..(state + 1, 0));
        moves.all(|(&(_, to), _)| to == state).then_some(state)
    };
    let declared = args.absorbing.iter().map(|label| {
        never_left(label).ok_or_else(|| args.fault(format!("--absorbing names {label:?}, which is not a state that was never seen to be left; leave it out")))
    });
    let absorbing = declared.collect::<Result<Vec<_>, _>>()?;
    let entries = || {
        let seen = counts.iter().map(|(&(from, to), &count)| (from, to, count));
        seen.chain(unleft.iter().map(|&state| (state, state, 1.0)))
    };
    let chain =
        TransitionMatrix::from_graph(states, entries()).and_then(|it| it.with_labels(&labels));
    let chain = chain.map_err(|cause| args.fault(cause))?;

    let table = if states <= INTERVAL_STATES {
        let mut table = Array2::zeros((states, states));
        counts
            .iter()
            .for_each(|(&cell, &count)| table[cell] = count);
        Counts::new(table)?
            .with_labels(&labels)?
            .with_absorbing(absorbing)
    } else {
        Err(Error::TooLarge {
            what: "a chain with intervals",
            states,
            limit: INTERVAL_STATES,
        })
    };
    let found = table.and_then(|table| Ok((table.intervals(args.level, args.seed)?, table)));
    let found = optional("The intervals are", found, notes);
    let moves = counts.iter().map(|(&(from, to), &count)| Move {
        from: labels[from].clone(),
        to: labels[to].clone(),
        count,
        probability: chain.probability(from, to),
        interval: (found.as_ref()).map(|(it, _)| [it.lower[[from, to]], it.upper[[from, to]]]),
    });
    let mut estimate = Estimate {
        level: args.level,
        seed: args.seed,
        moves: moves.collect(),
        second_order: written.second_order,
        ..Estimate::default()
    };
    if let Some((intervals, table)) = found {
        if chain.classes().len() > 1 {
            notes.push("The classes are those of the moves seen. The intervals allow for other moves, except from a state given as --absorbing.".into());
        }
        let ends = intervals
            .stationary_lower
            .iter()
            .zip(&intervals.stationary_upper);
        estimate.stationary = Some(ends.map(|(&low, &high)| [low, high]).collect());
        if let Some(fate) = intervals.absorption {
            let by_class = |ends: Array2<_>| {
                ByState::of(
                    &chain,
                    &fate.states,
                    ends.outer_iter().map(|row| row.to_vec()),
                )
            };
            estimate.absorption = fate.probabilities.map(by_class);
            estimate.steps_to_absorption = Some(ByState::of(&chain, &fate.states, fate.steps));
        }
        add_other_intervals(args, &chain, &table, &mut estimate, notes)?;
    }
    Ok((chain, estimate))
}

/// Those for the questions asked, and for the speed of mixing.
fn add_other_intervals(
    args: &Args,
    chain: &TransitionMatrix,
    counts: &Counts,
    estimate: &mut Estimate,
    notes: &mut Vec<String>,
) -> Result<()> {
    let Args { level, seed, .. } = *args;
    if let Some((start, steps)) = args.start(chain)?.zip(args.steps) {
        let found = counts.distribution_intervals(start.view(), steps, level, seed);
        estimate.distribution = optional("The distribution's intervals are", found, notes);
    }
    if let Some(to) = &args.to {
        let found = counts.hitting_intervals(&[args.state(chain, to)?], level, seed);
        estimate.steps_to_target =
            optional("The intervals of the steps to the target are", found, notes);
    }
    if chain.states() > MIXING_INTERVAL_STATES {
        notes.push(format!("The second eigenvalue and the mixing time have no intervals beyond {MIXING_INTERVAL_STATES} states."));
        return Ok(());
    }
    let found = counts.intervals_of(level, seed, |chain| {
        Ok(match chain.mixing_time(0.25)? {
            Some(steps) => vec![chain.spectrum()?.second_modulus, steps as f64],
            None => vec![1.0, f64::INFINITY],
        })
    });
    if let Some(found) = optional("The intervals of the speed of mixing are", found, notes) {
        estimate.second_eigenvalue_modulus = Some(found[0]);
        estimate.mixing_time = Some(found[1]);
    }
    Ok(())
}
