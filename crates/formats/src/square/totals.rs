//! A row and a column of totals, as a cross-tabulation has, are no state.

use ndarray::{ArrayView2, Axis};

use super::grid::Square;
use crate::error::{Choice, Fault, excerpt};
use crate::totals::{is_sum_of_the_rest, is_total};

/// Whether row `state` is the sum of the other rows.
fn sums_the_rest(values: ArrayView2<'_, f64>, state: usize) -> bool {
    values
        .columns()
        .into_iter()
        .all(|column| is_sum_of_the_rest(column, state))
}

pub(super) fn without_totals(mut square: Square) -> Result<Square, Fault> {
    let (values, states) = (square.values.view(), square.values.nrows());
    let are_sums = |state: usize| {
        states > 2
            && values[[state, state]] > 0.0
            && sums_the_rest(values, state)
            && sums_the_rest(values.t(), state)
    };
    let named = square
        .labels
        .iter()
        .flatten()
        .enumerate()
        .find(|(_, label)| is_total(label));
    let problem = match (
        named,
        [states - 1, 0].into_iter().find(|&state| are_sums(state)),
    ) {
        (None, None) => return Ok(square),
        (Some((state, label)), _) if are_sums(state) => {
            square
                .reading
                .leave_out([format!("the totals in {}", excerpt(label))]);
            let others: Vec<_> = (0..states).filter(|&other| other != state).collect();
            square.values = values.select(Axis(0), &others).select(Axis(1), &others);
            square.labels.as_mut().map(|labels| labels.remove(state));
            return Ok(square);
        }
        (Some((_, label)), _) => format!(
            "{} is named like totals, but does not sum the other rows and columns",
            excerpt(label)
        ),
        (None, Some(state)) => format!("row and column {} are the sums of the others", state + 1),
    };
    Err(Fault::settled_by(
        Choice::NoTotals,
        format!("{problem}; remove them if they are totals"),
    ))
}
