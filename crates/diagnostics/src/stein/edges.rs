//! Hard edges of the support, moved to infinity.
//!
//! Stein's identity rests on a density that vanishes toward the ends of its support. Where it ends at
//! a hard edge, as the exponential does, exact draws have a discrepancy. So a coordinate x whose draws
//! stop abruptly at a is replaced by y = ℓ ln(exp((x - a) / ℓ) - 1), which is x far from the edge and
//! a logarithm near it. With w = dx/dy, its score becomes w s + dw/dx. The least draw serves as a,
//! since the others follow the target cut off there. The change is valid with or without an edge, so
//! a wrong guess raises no alarm, and draws that crowd or shun the edge are still seen.

use ndarray::{ArrayView1, ArrayViewMut1};

use super::points::Points;

/// Fewer draws cannot show an edge.
const LEAST_DRAWS: usize = 50;
/// At an edge, the outermost √n draws span less than this many interquartile ranges. In a normal
/// tail they span about one.
const MOST_SPAN: f64 = 0.45;
/// They also span less than this times the next 3 √n: a third where the density is level, and 1
/// where it rises in a straight line from 0. In a normal tail the ratio is about 2.
const MOST_RATIO: f64 = 1.3;

/// The lower edge of some values.
struct Edge {
    at: f64,
    /// The distance from the edge at which the draws that lie on it are put.
    nearest: f64,
    /// What the outermost √n draws span.
    span: f64,
    /// ℓ, the distance within which values are stretched.
    reach: f64,
}

impl Edge {
    fn below(values: ArrayView1<'_, f64>) -> Option<Self> {
        let count = Some(values.len()).filter(|&count| count >= LEAST_DRAWS)?;
        let outer = count.isqrt();
        let mut ranks = [0, outer, 4 * outer, count / 4, 3 * count / 4];
        ranks.sort_unstable();
        // Only these ranks are put in their places.
        let (mut sorted, mut end) = (values.to_vec(), count);
        for rank in ranks.into_iter().rev() {
            if rank < end {
                sorted[..end].select_nth_unstable_by(rank, f64::total_cmp);
            }
            end = rank;
        }
        let at = sorted[0];
        let span = sorted[outer] - at;
        let quartiles = sorted[3 * count / 4] - sorted[count / 4];
        let abrupt = span < MOST_SPAN * quartiles
            && span <= MOST_RATIO * (sorted[4 * outer] - sorted[outer]);
        if !abrupt {
            return None;
        }
        let next = sorted
            .into_iter()
            .filter(|&value| value > at)
            .reduce(f64::min)?;
        Some(Self {
            at,
            nearest: 0.5 * (next - at),
            span,
            reach: 0.5 * quartiles,
        })
    }

    /// For the edge of `x` times `sign`.
    fn stretch(
        &self,
        sign: f64,
        x: &mut ArrayViewMut1<'_, f64>,
        scores: &mut ArrayViewMut1<'_, f64>,
    ) {
        for (x, score) in x.iter_mut().zip(scores) {
            let distance = (sign * *x - self.at).max(self.nearest);
            let slope = -libm::expm1(-distance / self.reach);
            *x = sign * (self.at + distance + self.reach * libm::log(slope));
            *score = slope * *score + sign * (1.0 - slope) / self.reach;
        }
    }
}

impl Points {
    /// Moves every hard edge to infinity, and lists the columns that had one in `edges`. Doing so again
    /// changes nothing.
    pub(super) fn without_edges(mut self) -> Self {
        if self.edges.is_some() {
            return self;
        }
        let columns = self.x.ncols();
        let mut found = vec![false; columns];
        // From the last, so that each column is compared with one that is not yet changed.
        for column in (1..columns).rev() {
            found[column] = self.part_from_previous(column);
        }
        for (column, found) in found.iter_mut().enumerate() {
            let mut x = self.x.column_mut(column);
            let mut scores = self.scores.column_mut(column);
            // The upper edge is the lower edge of the mirror image.
            for sign in [1.0, -1.0] {
                if let Some(edge) = Edge::below((&x * sign).view()) {
                    edge.stretch(sign, &mut x, &mut scores);
                    *found = true;
                }
            }
        }
        self.edges = Some((0..columns).filter(|&column| found[column]).collect());
        self
    }

    /// The edge of an ordered vector lies where neighbours are equal. If `column` has such an edge,
    /// this puts it along an axis, by replacing the column with its excess over the one before.
    fn part_from_previous(&mut self, column: usize) -> bool {
        let previous = column - 1;
        let ratio = self.scale[previous] / self.scale[column];
        let excess = &self.x.column(column) - &(&self.x.column(previous) * ratio);
        let when_equal = (self.centre[previous] - self.centre[column]) / self.scale[column];
        let ordered = Edge::below(excess.view())
            .is_some_and(|edge| (edge.at - when_equal).abs() <= edge.span);
        if ordered {
            self.x.column_mut(column).assign(&excess);
            let scores = self.scores.column(column).to_owned();
            self.scores.column_mut(previous).scaled_add(ratio, &scores);
        }
        ordered
    }
}
