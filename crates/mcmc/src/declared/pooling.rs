//! Coordinates in which a pooled parameter has no funnel.
//!
//! An element u has the prior location μ and scale σ, and the rest of the model pulls it to a with the precision q.
//! Were both normal, u would have the sd s = (1/σ² + q)^(-1/2) and the mean m = μ + s² q (a - μ), whatever σ is. So
//! the sampler moves z = (u - m) / s. That is the non-centred form where qσ² is small, and the centred one where it is
//! large (Papaspiliopoulos, Roberts and Sköld 2007), and one chain passes between them as σ changes. Any q and a leave
//! the posterior as it is.

use autodiff::kernel::{Kernel, Terms, apply, apply_and_sum};
use autodiff::laws::{Law, Placement};
use autodiff::{Array, Dual, Grid, Value, differentiate, evaluate, special};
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
    Standard,
}

/// A block in both coordinates, on the scale on which it has its location.
#[derive(Clone, Copy)]
struct Mapped {
    standard: Array,
    placed: Array,
    log_jacobian: Dual,
}

/// Maps independent elements, and writes each one's s to `spreads` if that has room.
fn map_elements(
    given: Array,
    toward: Toward,
    [location, scale]: [Value; 2],
    pulls: [Array; 2],
    spreads: &mut [f64],
) -> Mapped {
    let place = |z: Value| {
        apply(
            Place,
            [z, location, scale, pulls[0].into(), pulls[1].into()],
        )
        .spread(given.len())
    };
    let spread = || {
        apply(LogSpread, [scale, pulls[0].into()])
            .spread(given.len())
            .exp()
    };
    if !spreads.is_empty() {
        spread().write(spreads);
    }
    let (standard, placed) = match toward {
        Toward::Values => (given, place(given.into())),
        Toward::Standard => ((given - place(0.0.into())) / spread(), given),
    };
    Mapped {
        standard,
        placed,
        log_jacobian: apply_and_sum(LogSpread, [scale, pulls[0].into()]),
    }
}

/// Maps vectors one component at a time: given the earlier ones, each has a location and a scale.
fn map_vectors(
    given: Array,
    toward: Toward,
    mean: Value,
    factor: Grid,
    pulls: [Array; 2],
    spreads: &mut [f64],
) -> Mapped {
    let (width, len) = (factor.columns(), given.len());
    let [given, mut locations, precisions, targets] =
        [given, mean.repeated(len).spread(len), pulls[0], pulls[1]]
            .map(|all| Grid::new(all, width));
    let (mut standard, mut placed, mut log_jacobian) = (given, given, Dual::from(0.0));
    with_scratch(
        if spreads.is_empty() { 0 } else { given.rows() },
        |own_spreads| {
            for k in 0..width {
                let (location, scale) = (locations.column(k), factor.row(k).at(k));
                let own = map_elements(
                    given.column(k),
                    toward,
                    [location.into(), scale.into()],
                    [precisions.column(k), targets.column(k)],
                    own_spreads,
                );
                spreads
                    .iter_mut()
                    .skip(k)
                    .step_by(width)
                    .zip(&*own_spreads)
                    .for_each(|(spread, own)| *spread = *own);
                log_jacobian += own.log_jacobian;
                match toward {
                    Toward::Values => placed = placed.with_column(k, own.placed),
                    Toward::Standard => standard = standard.with_column(k, own.standard),
                }
                let noise = (own.placed - location) / scale;
                for later in k + 1..width {
                    locations = locations.with_column(
                        later,
                        locations.column(later) + factor.row(later).at(k) * noise,
                    );
                }
            }
        },
    );
    Mapped {
        standard: standard.entries(),
        placed: placed.entries(),
        log_jacobian,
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
            if toward == Toward::Values {
                mapped.placed
            } else {
                mapped.standard
            }
        };
        let mapped = match law.placement() {
            Some(Placement::Linear(prior)) => map_elements(given, toward, prior, pulls, spreads),
            Some(Placement::Correlated(mean, factor)) => {
                map_vectors(given, toward, mean, factor, pulls, spreads)
            }
            Some(Placement::Logarithmic(prior)) => {
                // The constraint has already made exp z of the sampler's z, and counted that Jacobian.
                let mut mapped = map_elements(given.ln(), toward, prior, pulls, spreads);
                mapped.log_jacobian += (mapped.placed - mapped.standard).sum();
                return (other(mapped).exp(), mapped);
            }
            None => Mapped {
                standard: given,
                placed: given,
                log_jacobian: f64::NAN.into(),
            },
        };
        (other(mapped), mapped)
    }

    fn replace(&self, x: &mut Vec<Dual>, numbers: Array) {
        let end = x.len();
        numbers.append_to(x);
        x.resize(end + self.values.len(), f64::NAN.into());
        x.copy_within(end.., self.values.start);
        x.truncate(end);
    }
}

/// What a probe sees of one block.
struct Sighting<'a> {
    block: usize,
    spreads: &'a mut [f64],
    placed: &'a mut [f64],
}

impl Declared<'_> {
    /// Turns the pooled blocks of `x` into values, and returns the log prior with the Jacobian. The prior of a
    /// `sighted` block is left out, so that its slopes are the pull of the rest.
    fn place(&self, x: &mut Vec<Dual>, pulls: &Pulls, mut sighted: Option<Sighting<'_>>) -> Dual {
        let mut sum = Dual::from(0.0);
        for (index, block) in self.blocks.iter().enumerate() {
            if !block.pooled {
                sum += block.with_prior(x, |law| law.total(block.of(x)));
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
                            block.map(law, given, Toward::Values, pulls, &mut []);
                        sum += law.total(values.into()) + mapped.log_jacobian;
                        values
                    }
                }
            });
            block.replace(x, values);
        }
        sum
    }

    /// All but the priors, once `x` holds values.
    fn rest(&self, x: &mut Vec<Dual>) -> Dual {
        self.extend(x);
        autodiff::as_array(x, || self.beyond_priors(x, 1.0))
    }

    /// Overwrites `gradient` with that of what `function` gives at the constrained `free`, with the Jacobian's term
    /// times `jacobian`.
    fn through_constraints(
        &self,
        free: &[f64],
        gradient: &mut [f64],
        jacobian: f64,
        function: impl FnOnce(&mut Vec<Dual>) -> Dual,
    ) -> f64 {
        let count = self.parameters.value_count();
        with_scratch(2 * count, |scratch| {
            let (values, slopes) = scratch.split_at_mut(count);
            self.parameters.constrain(free, values);
            let value = differentiate(values, slopes, function);
            gradient.fill(0.0);
            self.parameters
                .add_pulled_back(free, values, slopes, jacobian, gradient);
            value + jacobian * self.parameters.log_jacobian(free)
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
                        Toward::Values => {
                            mapped.placed.write(&mut to[free]);
                            block.replace(x, other);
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
            self.place(x, pulls, None) + self.rest(x)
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
                    self.place(x, pulls, Some(sighting)) + self.rest(x)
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
