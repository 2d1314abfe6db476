//! Chains that are copies of each other, as when they share a seed. R-hat takes that for agreement.

use mc_core::Draws;
use ndarray::Axis;

use super::{Problem, ProblemKind};

/// Discrete chains with fewer moves than this may coincide by chance.
const MOVES: usize = 50;

pub(super) fn duplicate_chains(draws: &Draws) -> Option<Problem> {
    let length = draws.draws_per_chain();
    let chain = |index: usize| draws.chains()[index].slice_axis(Axis(0), (..length).into());
    let bits = |index: usize| chain(index).into_iter().map(|x| x.to_bits());
    let moves = |index: usize| {
        let chain = chain(index);
        let steps = chain.outer_iter().zip(chain.outer_iter().skip(1));
        steps.filter(|(from, to)| from != to).count()
    };
    let mut order: Vec<_> = (0..draws.chains().len()).collect();
    order.sort_by(|&a, &b| bits(a).cmp(bits(b)));
    let pair = (order.windows(2))
        .find(|pair| chain(pair[0]) == chain(pair[1]) && moves(pair[0]) >= MOVES)?;
    Some(Problem {
        kind: ProblemKind::DuplicateChains,
        message: format!(
            "Chains {} and {} have the same draws, so the ESS is overstated and R-hat cannot \
             compare them. Give each chain its own seed, and each file once.",
            pair[0] + 1,
            pair[1] + 1
        ),
        parameters: Vec::new(),
    })
}
