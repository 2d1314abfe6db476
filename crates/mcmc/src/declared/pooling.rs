//! Coordinates in which a pooled parameter has no funnel.
//!
//! An element u has the prior location μ and scale σ, and the rest of the model pulls it to a with the precision q.
//! Were both normal, u would have the sd s = (1/σ² + q)^(-1/2) and the mean m = μ + s² q (a - μ), whatever σ is. So
//! the sampler moves z = (u - m) / s. That is the non-centred form where qσ² is small, and the centred one where it is
//! large (Papaspiliopoulos, Roberts and Sköld 2007), and one chain passes between them as σ changes. Any q and a leave
//! the posterior as it is.

use std::cell::Cell;

use autodiff::kernel::{self, Kernel, Terms, apply};
use autodiff::laws::{Law, Placement, normal};
use autodiff::{Array, Grid, Inputs, Value, contribute, differentiate, evaluate, special};
use mc_core::simd::{Lanes, Simd};
use mc_core::{Hierarchy, Pulls, Stream, with_scratch};

use super::{Block, Declared};

/// The step in z of a finite difference. It is wide, as the curvature that matters is that across the posterior.
const PROBE: f64 = 0.5;

/// u from z, μ, σ, q and a.
#[derive(Clone, Copy)]
struct Place;

impl Kernel<5> for Place {
    #[inline(always)]
    fn each<S: Simd>(self, [z, location, scale, precision, target]: [Lanes<S>; 5]) -> Terms<S, 5> {
        let (ratio, gap, zero) = (
            precision * scale * scale,
            target - location,
            z.constant(0.0),
        );
        let kept = (ratio + 1.0).recip();
        let root = kept.sqrt();
        let by_scale = kept * (root * z + precision * scale * kept * gap * 2.0);
        (
            location + ratio * kept * gap + scale * root * z,
            [scale * root, kept, by_scale, zero, zero],
        )
    }
}

/// ln s from σ and q.
#[derive(Clone, Copy)]
struct LogSpread;

impl Kernel<2> for LogSpread {
    const IS_SUMMED: bool = true;

    #[inline(always)]
    fn each<S: Simd>(self, [scale, precision]: [Lanes<S>; 2]) -> Terms<S, 2> {
        let kept = (precision * scale * scale + 1.0).recip();
        (
            special::ln(scale * kept.sqrt()),
            [kept / scale, scale.constant(0.0)],
        )
    }
}

/// Which way a block is mapped.
#[derive(Clone, Copy, PartialEq)]
enum Toward {
    Values,
    /// To the values, contributing the prior and the Jacobian to the function under way.
    Density,
    Standard,
}

/// A block in both coordinates, on the scale on which it has its location.
#[derive(Clone, Copy)]
struct Mapped {
    standard: Array,
    placed: Array,
    /// What was contributed.
    log_density: f64,
}

/// Maps independent elements, and writes each one's s to `spreads` if that has room. It contributes only the Jacobian.
fn map_elements(
    given: Array,
    toward: Toward,
    [location, scale]: [Value; 2],
    [precisions, targets]: [Array; 2],
    spreads: &mut [f64],
) -> Mapped {
    let place = |z: Value| {
        apply(
            Place,
            [z, location, scale, precisions.into(), targets.into()],
        )
        .spread(given.len())
    };
    let spread = || {
        apply(LogSpread, [scale, precisions.into()])
            .spread(given.len())
            .exp()
    };
    if !spreads.is_empty() {
        spread().write(spreads);
    }
    let (standard, placed) = match toward {
        Toward::Values | Toward::Density => (given, place(given.into())),
        Toward::Standard => ((given - place(0.0.into())) / spread(), given),
    };
    let log_density = match toward {
        Toward::Density => kernel::contribute(LogSpread, [&scale, &precisions.into()], 1.0),
        Toward::Values | Toward::Standard => 0.0,
    };
    Mapped {
        standard,
        placed,
        log_density,
    }
}

thread_local! {
    static SPARE_COLUMNS: Cell<[Vec<Array>; 2]> = const { Cell::new([Vec::new(), Vec::new()]) };
}

/// Maps normal vectors one component at a time: given the earlier ones, each has a location and a scale.
fn map_vectors(
    given: Array,
    toward: Toward,
    mean: Value,
    factor: Grid,
    pulls: [Array; 2],
    spreads: &mut [f64],
) -> Mapped {
    let width = factor.columns();
    let column = |all: Array, k: usize| Grid::new(all, width).column(k);
    let [mut noises, mut others] = SPARE_COLUMNS.take();
    let mut log_density = 0.0;
    for k in 0..width {
        let own_mean: Value = match mean {
            Value::Many(means) if means.len() > width => column(means, k).into(),
            _ => mean.repeated(width).at(k).into(),
        };
        let row = factor.row(k);
        let location = (noises.iter().zip(row.iter()))
            .fold(own_mean, |sum, (&noise, loading)| sum + loading * noise);
        let scale = row.at(k);
        let own = with_scratch(spreads.len() / width, |own_spreads| {
            let own_pulls = pulls.map(|all| column(all, k));
            let own = map_elements(
                column(given, k),
                toward,
                [location, scale.into()],
                own_pulls,
                own_spreads,
            );
            for (spread, own) in spreads.iter_mut().skip(k).step_by(width).zip(own_spreads) {
                *spread = *own;
            }
            own
        });
        if toward == Toward::Density {
            log_density +=
                own.log_density + normal(location, scale).contribute(own.placed.into(), 1.0);
        }
        others.push(if toward == Toward::Standard {
            own.standard
        } else {
            own.placed
        });
        if k + 1 < width {
            noises.push((own.placed - location) * scale.recip());
        }
    }
    let other = Grid::from_columns(&others).entries();
    noises.clear();
    others.clear();
    SPARE_COLUMNS.set([noises, others]);
    let (standard, placed) = if toward == Toward::Standard {
        (other, given)
    } else {
        (given, other)
    };
    Mapped {
        standard,
        placed,
        log_density,
    }
}

impl Block<'_> {
    /// Maps its `given` numbers under its prior `law`. Returns the numbers on the other side too.
    fn map(
        &self,
        law: &dyn Law,
        given: Array,
        toward: Toward,
        pulls: &Pulls,
        spreads: &mut [f64],
    ) -> (Array, Mapped) {
        let pulls =
            [&pulls.precisions, &pulls.targets].map(|all| Array::from(&all[self.values.clone()]));
        let other = |mapped: Mapped| {
            if toward == Toward::Standard {
                mapped.standard
            } else {
                mapped.placed
            }
        };
        let (numbers, mut mapped) = match law.placement() {
            Some(Placement::Correlated(mean, factor)) => {
                let mapped = map_vectors(given, toward, mean, factor, pulls, spreads);
                return (other(mapped), mapped);
            }
            Some(Placement::Linear(prior)) => {
                let mapped = map_elements(given, toward, prior, pulls, spreads);
                (other(mapped), mapped)
            }
            Some(Placement::Logarithmic(prior)) => {
                // The constraint has already made exp z of the sampler's z, and counted that Jacobian.
                let mut mapped = map_elements(given.ln(), toward, prior, pulls, spreads);
                if toward == Toward::Density {
                    mapped.log_density += contribute((mapped.placed - mapped.standard).sum(), 1.0);
                }
                (other(mapped).exp(), mapped)
            }
            None => (
                given,
                Mapped {
                    standard: given,
                    placed: given,
                    log_density: f64::NAN,
                },
            ),
        };
        if toward == Toward::Density {
            mapped.log_density += law.contribute(numbers.into(), 1.0);
        }
        (numbers, mapped)
    }
}

/// What a probe sees of one block.
struct Sighting<'a> {
    block: usize,
    spreads: &'a mut [f64],
    placed: &'a mut [f64],
}

impl Declared<'_> {
    /// Turns the pooled blocks of `x` into values, and contributes the log prior with the Jacobian. The prior of a
    /// `sighted` block is left out, so that its slopes are the pull of the rest.
    fn place(&self, x: &mut Inputs, pulls: &Pulls, mut sighted: Option<Sighting<'_>>) -> f64 {
        let mut sum = 0.0;
        for (index, block) in self.blocks.iter().enumerate() {
            if !block.pooled {
                sum += block.with_prior(x, |law| law.contribute(block.of(x), 1.0));
                continue;
            }
            let given = Array::from(&x[block.values.clone()]);
            let values = block.with_prior(x, |law| {
                match sighted.as_mut().filter(|sighting| sighting.block == index) {
                    Some(sighting) => {
                        let (values, mapped) =
                            block.map(law, given, Toward::Values, pulls, sighting.spreads);
                        mapped.placed.write(sighting.placed);
                        values
                    }
                    None => {
                        let (values, mapped) =
                            block.map(law, given, Toward::Density, pulls, &mut []);
                        sum += mapped.log_density;
                        values
                    }
                }
            });
            x.replace(block.values.start, values);
        }
        sum
    }

    /// Overwrites `gradient` with that of what `function` gives at the constrained `free`, with the Jacobian's term
    /// times `jacobian`.
    fn through_constraints(
        &self,
        free: &[f64],
        gradient: &mut [f64],
        jacobian: f64,
        function: impl FnOnce(&mut Inputs) -> f64,
    ) -> f64 {
        let count = self.parameters.value_count();
        with_scratch(2 * count, |scratch| {
            let (values, slopes) = scratch.split_at_mut(count);
            self.parameters.constrain(free, values);
            let value = differentiate(values, slopes, |x| function(x).into());
            value + (self.parameters).write_pulled_back(free, values, slopes, jacobian, gradient)
        })
    }

    /// Each pooled block with its number and its free coordinates.
    fn pooled(&self) -> impl Iterator<Item = (usize, &Block<'_>, std::ops::Range<usize>)> {
        let places = self
            .blocks
            .iter()
            .zip(self.parameters.free_ranges())
            .enumerate();
        places
            .filter(|(_, (block, _))| block.pooled)
            .map(|(index, (block, free))| (index, block, free))
    }

    fn convert(&self, pulls: &Pulls, from: &[f64], toward: Toward, to: &mut [f64]) {
        to.copy_from_slice(from);
        self.parameters.with_values(from, |values| {
            evaluate(values, |x| {
                for (_, block, free) in self.pooled() {
                    let given = Array::from(&x[block.values.clone()]);
                    let (other, mapped) =
                        block.with_prior(x, |law| block.map(law, given, toward, pulls, &mut []));
                    match toward {
                        Toward::Values | Toward::Density => {
                            mapped.placed.write(&mut to[free]);
                            x.replace(block.values.start, other);
                        }
                        Toward::Standard => mapped.standard.write(&mut to[free]),
                    }
                }
            });
        });
    }
}

impl Hierarchy for Declared<'_> {
    fn elements(&self) -> usize {
        self.parameters.value_count()
    }

    fn standardise(&self, pulls: &Pulls, theta: &[f64], z: &mut [f64]) {
        self.convert(pulls, theta, Toward::Standard, z);
    }

    fn restore(&self, pulls: &Pulls, z: &[f64], theta: &mut [f64]) {
        self.convert(pulls, z, Toward::Values, theta);
    }

    fn log_density_and_gradient(&self, pulls: &Pulls, z: &[f64], gradient: &mut [f64]) -> f64 {
        self.through_constraints(z, gradient, 1.0, |x| {
            self.place(x, pulls, None) + self.beyond_priors(x, 1.0)
        })
    }

    fn probe(
        &self,
        pulls: &Pulls,
        z: &[f64],
        rng: &mut Stream,
        note: &mut dyn FnMut(usize, mc_core::Probe),
    ) {
        for (index, block, free) in self.pooled() {
            let signs: Vec<f64> = free.clone().map(|_| rng.normal().signum()).collect();
            let (mut spreads, mut point, mut gradient) = (signs.clone(), z.to_vec(), z.to_vec());
            let [(before, slopes_before), (after, slopes_after)] = [-PROBE, PROBE].map(|step| {
                let mut placed = signs.clone();
                free.clone()
                    .zip(&signs)
                    .for_each(|(k, sign)| point[k] = z[k] + step * sign);
                let sighting = Sighting {
                    block: index,
                    spreads: &mut spreads,
                    placed: &mut placed,
                };
                self.through_constraints(&point, &mut gradient, 0.0, |x| {
                    self.place(x, pulls, Some(sighting)) + self.beyond_priors(x, 1.0)
                });
                (placed, gradient[free.clone()].to_vec())
            });
            for (k, element) in block.values.clone().enumerate() {
                let probe = mc_core::Probe {
                    position: (before[k] + after[k]) / 2.0,
                    spread: spreads[k],
                    slope: (slopes_before[k] + slopes_after[k]) / 2.0,
                    curvature: (slopes_before[k] - slopes_after[k]) * signs[k] / (2.0 * PROBE),
                };
                note(element, probe);
            }
        }
    }
}
