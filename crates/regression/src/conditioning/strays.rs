//! Values far from the rest of their column.

use models::{ColumnSummary, Design};

use super::Columns;
use crate::Encoding;
use crate::priors::Bulk;

/// A value this many robust sds out is named. The largest of a million lognormal(1) values lies 150 out.
const FAR: f64 = 1000.0;
/// A run of nines, the usual code for a missing value, is named from this many robust sds out,
const FAR_FOR_CODE: f64 = 10.0;
/// if no other value lies even this share of the way to it.
const GAP: f64 = 0.5;
/// The most values in a note.
const NAMED: usize = 5;

/// The least or the greatest value of a term.
pub(super) struct Stray {
    term: usize,
    value: f64,
    /// From the median, in robust sds.
    distance: f64,
    /// The first row that has it, and how many do.
    pub(super) row: usize,
    count: usize,
}

fn is_nines(value: f64) -> bool {
    (2..16).any(|digits| value.abs() + 1.0 == 10_f64.powi(digits))
}

/// The strays among `numbers`, the furthest first. The rows are read only if a summary shows a candidate.
pub(super) fn find(columns: &Columns, numbers: &[usize], bulks: &[Bulk]) -> Vec<Stray> {
    // Each with its column's centre, and whether it stands alone.
    let mut candidates = Vec::new();
    for (&term, bulk) in numbers.iter().zip(bulks) {
        for value in [columns.summaries[term].least, columns.summaries[term].most] {
            let distance = (value - bulk.centre).abs() / bulk.spread;
            if distance > FAR || (distance > FAR_FOR_CODE && is_nines(value)) {
                candidates.push((
                    Stray {
                        term,
                        value,
                        distance,
                        row: 0,
                        count: 0,
                    },
                    bulk.centre,
                    true,
                ));
            }
        }
    }
    if candidates.is_empty() {
        return Vec::new();
    }
    for row in (0..columns.design.rows()).rev() {
        for (stray, centre, alone) in &mut candidates {
            let value = columns.design.cell(row, columns.used[stray.term]);
            if value == stray.value {
                (stray.row, stray.count) = (row, stray.count + 1);
            } else {
                *alone &= (value - *centre) / (stray.value - *centre) < GAP;
            }
        }
    }
    let mut strays: Vec<_> = (candidates.into_iter())
        .filter_map(|(stray, _, alone)| (alone || stray.distance > FAR).then_some(stray))
        .collect();
    strays.sort_by(|a, b| b.distance.total_cmp(&a.distance));
    strays
}

pub(super) fn describe(
    strays: &[Stray],
    encoding: &Encoding,
    place: impl Fn(usize) -> String,
) -> Option<String> {
    let names = Vec::from_iter(encoding.term_names().skip(usize::from(encoding.intercept)));
    let describe = |stray: &Stray| {
        let others = match stray.count {
            0 | 1 => String::new(),
            count => format!(" and {} more", count - 1),
        };
        format!(
            "{:?} is {:?} in {}{others}, {:.0} robust sds from its median",
            names[stray.term],
            stray.value,
            place(stray.row),
            stray.distance
        )
    };
    let mut parts = Vec::from_iter(strays.iter().take(NAMED).map(describe));
    if strays.len() > NAMED {
        parts.push(format!("and {} more", strays.len() - NAMED));
    }
    (!parts.is_empty()).then(|| format!(
        "Far from the rest: {}. Such a value can decide a coefficient alone, and slow the sampler. Correct it if it is a slip, or mark it as missing if it is a code for that.",
        parts.join("; ")
    ))
}

/// Corrects the `summaries` of the columns `used` that only seem to have two values. A summary judges by the variance,
/// in which a value a billion sds out hides all other differences.
pub(crate) fn confirm_two_values(design: &Design, used: &[usize], summaries: &mut [ColumnSummary]) {
    let is_doubtful = |summary: &ColumnSummary| {
        summary.two_valued
            && summary.least < summary.most
            && (summary.least, summary.most) != (0.0, 1.0)
    };
    let mut doubtful = Vec::from_iter(used.iter().copied().filter(|&j| is_doubtful(&summaries[j])));
    for row in 0..design.rows() {
        if doubtful.is_empty() {
            break;
        }
        doubtful.retain(|&j| {
            let (summary, value) = (&mut summaries[j], design.cell(row, j));
            summary.two_valued = value == summary.least || value == summary.most;
            summary.two_valued
        });
    }
}
