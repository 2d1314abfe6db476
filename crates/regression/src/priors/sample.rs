//! The rows from which the default prior is scaled.

use std::ops::Range;

use mc_core::Stream;
use models::{ColumnSummary, Design, Glm};

/// A prior needs only rough scales, so this many rows do, or four for each term if that is more.
const ROWS: usize = 4096;
/// A column that is mostly one value brings up to this many of its other rows, if they can be had.
const RARE_ROWS: usize = 32;

/// All rows of a short table. Of a long one, an even sample, and enough rows of each rare column.
pub(crate) struct Sample {
    pub(crate) rows: Vec<usize>,
    /// How many of them are the even sample.
    pub(super) even: usize,
}

impl Sample {
    /// `columns` and `summaries` are those of the terms after the intercept.
    pub(crate) fn draw(design: &Design, columns: &[usize], summaries: &[ColumnSummary]) -> Self {
        let all = design.rows();
        let count = ROWS.max(4 * columns.len()).min(all);
        // A row at random from each stretch, since a fixed stride could keep step with a pattern in the table.
        let mut rng = Stream::new(0, 0);
        let mut rows: Vec<usize> = (0..count)
            .map(|k| k * all / count + rng.below(all / count))
            .collect();
        let mut buffer = Vec::new();
        // Any value of a rare column is almost surely the usual one.
        let usual = design.row(rows[count / 2], &mut buffer).to_vec();
        // The rows that each column still wants. Only one that is usually not 0 can be unusual where it has no entry.
        let mut missing = vec![0; design.columns()];
        for (&column, summary) in columns.iter().zip(summaries) {
            missing[column] = RARE_ROWS * usize::from(count < all && summary.least < summary.most);
        }
        let mut usually_set =
            Vec::from_iter((0..usual.len()).filter(|&j| missing[j] > 0 && usual[j] != 0.0));
        let mut wanted: usize = missing.iter().sum();
        let mut take = |row: usize| {
            let before = wanted;
            let mut note = |missing: &mut usize| {
                wanted -= usize::from(*missing > 0);
                *missing = missing.saturating_sub(1);
            };
            design.entries(row, |column, _| {
                if usual[column] == 0.0 {
                    note(&mut missing[column]);
                }
            });
            usually_set.retain(|&column| {
                if design.cell(row, column) != usual[column] {
                    note(&mut missing[column]);
                }
                missing[column] > 0
            });
            (wanted < before, wanted == 0)
        };
        let mut enough = rows.iter().any(|&row| take(row).1);
        for row in 0..all {
            if enough {
                break;
            }
            if rows[..count].binary_search(&row).is_err() {
                let taken;
                (taken, enough) = take(row);
                rows.extend(taken.then_some(row));
            }
        }
        Self { rows, even: count }
    }

    /// The runs of neighbouring `indicators` that are a category spelt out by hand: no row has two of them set, though
    /// unrelated flags as common as they are would be expected to meet, or half of the rows have one.
    pub(super) fn indicator_runs(
        &self,
        model: &Glm,
        indicators: impl Iterator<Item = usize>,
    ) -> Vec<Range<usize>> {
        let (columns, first) = (
            Vec::from_iter(model.scaling().columns()),
            usize::from(model.scaling().has_intercept()),
        );
        let mut set_in: Vec<(usize, Vec<usize>)> =
            indicators.map(|place| (place, Vec::new())).collect();
        let mut owners = vec![None; model.design().columns()];
        for (owner, (place, _)) in set_in.iter().enumerate() {
            owners[columns[place - first]] = Some(owner);
        }
        for (index, &row) in self.rows.iter().enumerate() {
            model.design().entries(row, |column, _| {
                if let Some(owner) = owners[column] {
                    set_in[owner].1.push(index);
                }
            });
        }
        // Each run with the rows of the even sample that it covers and the pairs of those in different columns, and for
        // each row the last run that covered it.
        let mut runs: Vec<(Range<usize>, usize, usize)> = Vec::new();
        let mut covered_by = vec![0; self.rows.len()];
        for (place, rows) in set_in {
            let follows = runs.last().is_some_and(|run| run.0.end == place);
            if !follows || rows.iter().any(|&index| covered_by[index] == runs.len()) {
                runs.push((place..place, 0, 0));
            }
            rows.iter()
                .for_each(|&index| covered_by[index] = runs.len());
            if let Some((places, covered, pairs)) = runs.last_mut() {
                places.end += 1;
                let own = rows.partition_point(|&index| index < self.even);
                *pairs += *covered * own;
                *covered += own;
            }
        }
        runs.into_iter()
            .filter(|(places, covered, pairs)| {
                places.len() > 1 && (2 * covered).max(*pairs) >= self.even
            })
            .map(|run| run.0)
            .collect()
    }
}
