//! The same posterior from fewer rows, where many are alike.

use std::collections::HashMap;

use mc_core::Stream;

use super::{Glm, Observations};
use crate::Design;
use crate::design::{Panels, Storage};

/// Merging pays if it leaves at most one row in this many.
const LEAST_GAIN: usize = 4;
/// A shorter table is quick as it is.
const FEWEST_ROWS: usize = 2000;
/// Among 10 √n of n rows that would merge so far, 150 pairs or more are expected to be alike.
const SAMPLE_PER_ROOT: usize = 10;
const FEWEST_ALIKE: usize = 50;

impl Glm {
    /// The model in which rows with the same predictors, response and offset are one row of their total weight. It has
    /// the same potential. Absent unless that leaves a quarter of the rows or fewer.
    pub fn merged(&self) -> Option<Self> {
        let (rows, observed) = (self.design.rows(), &self.observations);
        if rows < FEWEST_ROWS {
            return None;
        }
        let mut is_used = vec![false; self.design.columns()];
        self.scaling
            .columns()
            .for_each(|column| is_used[column] = true);
        // The first row and the total weight of each kind, unless there are more than `most` kinds.
        let kinds = |rows: &mut dyn Iterator<Item = usize>, most: usize| {
            let (mut places, mut kinds, mut key) =
                (HashMap::<Vec<u64>, usize>::new(), Vec::new(), Vec::new());
            for row in rows {
                key.clear();
                key.extend([observed.responses[row], observed.offset(row)].map(f64::to_bits));
                self.design.entries(row, |column, value| {
                    key.extend(
                        is_used[column]
                            .then_some([column as u64, value.to_bits()])
                            .into_iter()
                            .flatten(),
                    );
                });
                let place = places.get(&key).copied().unwrap_or_else(|| {
                    places.insert(key.clone(), kinds.len());
                    kinds.push((row, 0.0));
                    kinds.len() - 1
                });
                kinds[place].1 += observed.weight(row);
                if kinds.len() > most {
                    return None;
                }
            }
            Some(kinds)
        };
        let (count, mut rng) = (SAMPLE_PER_ROOT * rows.isqrt(), Stream::new(0, 0));
        let mut sample = Vec::from_iter((0..count).map(|_| rng.below(rows)));
        sample.sort_unstable();
        sample.dedup();
        kinds(
            &mut sample.iter().copied(),
            sample.len().saturating_sub(FEWEST_ALIKE),
        )?;
        let (kept, weights): (Vec<usize>, _) = kinds(&mut (0..rows), rows / LEAST_GAIN)?
            .into_iter()
            .unzip();

        let each_entry = |row: usize, visit: &mut dyn FnMut(usize, f64)| {
            self.design.entries(kept[row], |column, value| {
                if is_used[column] {
                    visit(column, value);
                }
            });
        };
        let mut design = match self.design.storage {
            Storage::Sparse(_) => {
                Design::from_sparse_rows(kept.len(), is_used.len(), |row, out| {
                    each_entry(row, &mut |column, value| out.push((column, value)))
                })
            }
            _ => Design::from_rows(kept.len(), is_used.len(), |row, out| {
                each_entry(row, &mut |column, value| out[column] = value)
            }),
        }
        .ok()?;
        let of_kept = |all: &Vec<f64>| Vec::from_iter(kept.iter().map(|&row| all[row]));
        let observations = Observations {
            responses: of_kept(&observed.responses),
            weights: Some(weights),
            offsets: observed.offsets.as_ref().map(of_kept),
            trials: None,
        };
        if let Storage::Dense(dense) = &mut design.storage {
            dense.set_responses(&observations.responses);
        }
        Some(Self {
            likelihood: self.likelihood.clone(),
            panels: Panels::of(&design),
            design,
            observations,
            scaling: self.scaling.clone(),
            prior: self.prior.clone(),
            names: self.names.clone(),
        })
    }
}
