//! Jumps in an integrand that placed points may straddle without a sign.
//!
//! Stratified and Sobol points put one draw in each thin slab across an axis. A jump close to a slab's
//! side can fall on the same side of that draw in every repeat. The repeats then agree, and all are wrong
//! by the sliver between the jump and the side. So jumps are searched for directly, along lines through
//! the domain, and the error allows for a sliver that no draw met.

use rand::Rng;
use rayon::prelude::*;

use crate::Stream;

/// The allowance for a jump, in draws' worth of its height. The draws in the sliver are a Poisson count,
/// and with two the 95% interval holds whatever its mean.
const UNSEEN_DRAWS: f64 = 2.0;
/// Lines along each axis, in more than one dimension: a jump may span only a part of the domain.
const LINES: usize = 4;
/// The lines take at most one evaluation for this many draws, unless they would be left too coarse.
const DRAWS_PER_PROBE: f64 = 16.0;
/// A stretch of a line is cut into this many parts to narrow a jump down. A line has no fewer.
const PARTS: usize = 4;
/// How near to the boundary a line ends, in draws' spacings. What lies nearer is lost in any error.
const MARGIN: f64 = 1e-3;
/// A jump is not pursued if its allowance is under this share of the error, to which it would add 0.5%.
const NEGLIGIBLE: f64 = 0.1;

/// Writes the outputs at a point of the unit cube, and returns the weight that a draw there has.
pub(super) type Probe<'a> = dyn Fn(&[f64], &mut [f64]) -> f64 + Sync + 'a;

/// A search for the jumps that matter to an integral over the unit cube.
pub(super) struct Search<'a> {
    pub(super) probe: &'a Probe<'a>,
    pub(super) dimension: usize,
    pub(super) draws: f64,
    /// The standard error of each output, as the repeats show it.
    pub(super) errors: &'a [f64],
}

/// The outputs at one place on a line.
#[derive(Clone)]
struct Point {
    place: f64,
    values: Vec<f64>,
    weight: f64,
}

impl Search<'_> {
    /// For each output, what to add in quadrature to its error for the largest jump that was found.
    pub(super) fn allowances(&self, seed: u64) -> Vec<f64> {
        let each = if self.dimension == 1 { 1 } else { LINES };
        let lines = each * self.dimension;
        // A jump that a smooth part's curvature masks at √n probes an axis is lost in that part's own error.
        let affordable = self.draws / DRAWS_PER_PROBE / lines as f64;
        let steps = ((self.draws.sqrt() / each as f64).min(affordable) as usize).max(PARTS);
        // The search has streams of its own, so it changes no draw.
        let seed = Stream::substream(seed, 0, 1).next_u64();
        let mut rng = Stream::new(seed, 0);
        let offsets: Vec<f64> = (0..self.dimension).map(|_| rng.uniform()).collect();
        let along_line = |line: usize| {
            // An axis's lines lie evenly along each other axis.
            let shift = (line % each) as f64 / each as f64;
            let through = offsets
                .iter()
                .map(|offset| (offset + shift).fract().max(self.margin()));
            self.along(through.collect(), line / each, steps)
        };
        let larger = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a.max(b)).collect();
        let none = || vec![0.0; self.errors.len()];
        (0..lines)
            .into_par_iter()
            .map(along_line)
            .reduce(none, larger)
    }

    fn margin(&self) -> f64 {
        (MARGIN / self.draws).max(f64::EPSILON)
    }

    /// The allowances from the line along `axis` that passes `through` a point.
    fn along(&self, mut through: Vec<f64>, axis: usize, steps: usize) -> Vec<f64> {
        let mut at = |place: f64| {
            let mut values = vec![0.0; self.errors.len()];
            through[axis] = place;
            let weight = (self.probe)(&through, &mut values);
            Point {
                place,
                values,
                weight,
            }
        };
        let ends = [self.margin(), 1.0 - self.margin()].map(&mut at);
        let line = divide(&ends, steps, &mut at);
        (0..self.errors.len())
            .map(|output| self.pursue(&line, output, &mut at))
            .collect()
    }

    /// Narrows down the step of `line` that looks most like a jump, until it is as narrow as the draws'
    /// spacing. A smooth rise fades on the way, and a jump does not.
    fn pursue(&self, line: &[Point], output: usize, at: &mut dyn FnMut(f64) -> Point) -> f64 {
        let spacing = self.draws.recip();
        let mut line = line.to_vec();
        loop {
            let (step, height) = oddest_step(&line, output);
            let (from, to) = (&line[step], &line[step + 1]);
            // A sliver at the boundary is no wider than the jump is far from it.
            let sliver = (UNSEEN_DRAWS * spacing).min(to.place).min(1.0 - from.place);
            let allowance = height * from.weight.max(to.weight) * sliver;
            if allowance <= NEGLIGIBLE * self.errors[output] {
                return 0.0;
            }
            if to.place - from.place <= (0.5 * spacing.min(sliver)).max(16.0 * self.margin()) {
                return allowance;
            }
            line = divide(&line[step..=step + 1], PARTS, at);
        }
    }
}

/// The two `ends`, with points between them that make `parts` equal steps.
fn divide(ends: &[Point], parts: usize, at: &mut dyn FnMut(f64) -> Point) -> Vec<Point> {
    let width = (ends[1].place - ends[0].place) / parts as f64;
    let mut points = vec![ends[0].clone()];
    points.extend((1..parts).map(|part| at(ends[0].place + part as f64 * width)));
    points.push(ends[1].clone());
    points
}

/// The step whose rise is furthest from the median of its own and its nearest two neighbours', and how
/// far. A smooth function's rises are nearly in order, and a value that is not finite shows no jump.
fn oddest_step(line: &[Point], output: usize) -> (usize, f64) {
    let rise = |step: usize| line[step + 1].values[output] - line[step].values[output];
    let steps = line.len() - 1;
    let oddness = |step: usize| {
        let middle = step.clamp(1, steps - 2);
        let mut near = [middle - 1, middle, middle + 1].map(rise);
        near.sort_by(f64::total_cmp);
        Some((rise(step) - near[1]).abs()).filter(|height| height.is_finite())
    };
    let found = (0..steps).map(|step| (step, oddness(step).unwrap_or(0.0)));
    found.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}
