//! The order in which to eliminate a sparse system, and what that will cost, from its pattern alone.
//!
//! Moves are taken to run both ways, so the factors have the pattern of a Cholesky factor. A state's parent is the first
//! later state that it is joined to when its turn comes. A line of states in that tree that are joined to nearly the
//! same others is eliminated together, as one dense front.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::moves::Moves;

const NONE: usize = usize::MAX;
/// A front may hold this share of zeros, or this many, since one large product is faster than several small ones.
const ZERO_SHARE: f64 = 0.1;
const FREE_ZEROS: usize = 24;

/// How to order the states.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ordering {
    /// Approximate minimum degree (Amestoy, Davis and Duff, 1996).
    MinimumDegree,
    /// Nested dissection (Karypis and Kumar, 1998): far slower to find, and better in three or more dimensions.
    Dissection,
}

/// An elimination that is yet to be made.
#[derive(Debug)]
pub(super) struct Plan {
    /// The states in turn. Children come before their parent, and each subtree lies together.
    pub(super) order: Vec<u32>,
    /// Where in that order each front's states end.
    pub(super) ends: Vec<usize>,
    /// Multiplications.
    pub(super) work: f64,
    /// The numbers in the factors.
    pub(super) kept: usize,
    /// The states of the largest front.
    pub(super) widest: usize,
}

/// The states joined to each, either way.
struct Pattern {
    starts: Vec<u32>,
    others: Vec<u32>,
}

impl Plan {
    /// Absent if the system is too large for the ordering's indices.
    pub(super) fn new(moves: &Moves, ordering: Ordering) -> Option<Self> {
        let pattern = Pattern::new(moves)?;
        let order = match ordering {
            Ordering::MinimumDegree => pattern.minimum_degree(),
            Ordering::Dissection => pattern.dissection(),
        }?;
        let (order, parents) = postordered(&order, &pattern.tree(&order));
        let counts = pattern.later_neighbours(&order, &parents);
        let mut plan = Self {
            order,
            ends: Vec::new(),
            work: 0.0,
            kept: 0,
            widest: 0,
        };
        let mut own = 0;
        let mut zeros = 0;
        for (turn, &border) in counts.iter().enumerate() {
            own += 1;
            plan.work += ((border + 1) as f64).powi(2);
            if parents[turn] == turn + 1 {
                let more = own * (counts[turn + 1] + 1 - border);
                let allowed =
                    FREE_ZEROS + (ZERO_SHARE * (own * (own / 2 + border)) as f64) as usize;
                if zeros + more <= allowed {
                    zeros += more;
                    continue;
                }
            }
            plan.ends.push(turn + 1);
            plan.kept += own * (own + 2 * border + 1);
            plan.widest = plan.widest.max(own + border);
            own = 0;
            zeros = 0;
        }
        tracing::debug!(
            ?ordering,
            plan.work,
            plan.kept,
            plan.widest,
            "planned an elimination"
        );
        Some(plan)
    }

    /// About the most numbers held at once: the factors, a front, and what its children hand to it.
    pub(super) fn numbers(&self) -> f64 {
        self.kept as f64 + 2.0 * (self.widest as f64).powi(2)
    }
}

/// Each state's place in `order`.
pub(super) fn turns(order: &[u32]) -> Vec<u32> {
    let mut turns = vec![0; order.len()];
    for (&state, turn) in order.iter().zip(0..) {
        turns[state as usize] = turn;
    }
    turns
}

/// The order and the parents, rearranged so that each subtree lies together. That changes no fill.
fn postordered(order: &[u32], parents: &[usize]) -> (Vec<u32>, Vec<usize>) {
    let size = order.len();
    let sizes = subtree_sizes(parents);
    // From the roots down, each subtree takes the last free places under its parent. The roots' parent is `size`.
    let mut places = vec![0; size];
    let mut free = vec![size; size + 1];
    let mut new_order = vec![0; size];
    let mut new_parents = vec![NONE; size];
    for turn in (0..size).rev() {
        let parent = parents[turn].min(size);
        let place = free[parent] - 1;
        free[parent] -= sizes[turn];
        free[turn] = place;
        places[turn] = place;
        new_order[place] = order[turn];
        new_parents[place] = places.get(parent).copied().unwrap_or(NONE);
    }
    (new_order, new_parents)
}

fn subtree_sizes(parents: &[usize]) -> Vec<usize> {
    let mut sizes = vec![1; parents.len()];
    for (turn, &parent) in parents.iter().enumerate() {
        if parent != NONE {
            sizes[parent] += sizes[turn];
        }
    }
    sizes
}

impl Pattern {
    fn new(moves: &Moves) -> Option<Self> {
        // The orderings index a workspace of a few times the pattern by `i32`.
        i32::try_from(6 * (moves.outward.values.len() + moves.len())).ok()?;
        let mut starts = vec![0];
        let mut others = Vec::with_capacity(moves.outward.values.len());
        for state in 0..moves.len() {
            others.extend(moves.neighbours(state).map(|(other, ..)| other as u32));
            starts.push(others.len() as u32);
        }
        Some(Self { starts, others })
    }

    fn of(&self, state: u32) -> &[u32] {
        &self.others[self.starts[state as usize] as usize..self.starts[state as usize + 1] as usize]
    }

    fn minimum_degree(&self) -> Option<Vec<u32>> {
        let size = self.starts.len() - 1;
        let matrix =
            SymbolicSparseColMatRef::new_checked(size, size, &self.starts, None, &self.others);
        let mut scratch =
            MemBuffer::try_new(amd::order_scratch::<u32>(size, self.others.len())).ok()?;
        let mut order = vec![0; size];
        let stack = MemStack::new(&mut scratch);
        amd::order(
            &mut order,
            &mut vec![0; size],
            matrix,
            amd::Control::default(),
            stack,
        )
        .ok()?;
        Some(order)
    }

    fn dissection(&self) -> Option<Vec<u32>> {
        tracing::info!(
            "Ordering {} states for a long elimination",
            self.starts.len() - 1
        );
        let [starts, others] =
            [&self.starts, &self.others].map(|all| Vec::from_iter(all.iter().map(|&it| it as i32)));
        let pattern = feral_metis::CscPattern::new(starts.len() - 1, &starts, &others)?;
        let order = feral_metis::metis_order(&pattern).ok()?;
        Some(order.into_iter().map(|state| state as u32).collect())
    }

    /// The turn of each turn's parent (Liu, 1986).
    fn tree(&self, order: &[u32]) -> Vec<usize> {
        let turns = turns(order);
        let mut parents = vec![NONE; order.len()];
        let mut ancestors = parents.clone();
        for (turn, &state) in order.iter().enumerate() {
            for &other in self.of(state) {
                let mut earlier = turns[other as usize] as usize;
                while earlier < turn {
                    let next = std::mem::replace(&mut ancestors[earlier], turn);
                    if next == NONE {
                        parents[earlier] = turn;
                    }
                    earlier = next;
                }
            }
        }
        parents
    }

    /// How many later states each is joined to at its turn, in time nearly linear in the pattern however great the fill
    /// (Gilbert, Ng and Peyton, 1994).
    ///
    /// A state is joined to all on the paths up to it from its earlier neighbours. So it adds 1 at each of those, takes 1
    /// away where two paths meet and where they end, and the counts are sums over subtrees.
    fn later_neighbours(&self, order: &[u32], parents: &[usize]) -> Vec<usize> {
        let turns = turns(order);
        let mut counts = vec![0_isize; order.len()];
        let mut latest = vec![NONE; order.len()];
        let mut ancestors: Vec<usize> = (0..order.len()).collect();
        for (turn, &state) in order.iter().enumerate() {
            let joined = self
                .of(state)
                .iter()
                .map(|&other| turns[other as usize] as usize);
            for later in joined.filter(|&other| other > turn) {
                counts[turn] += 1;
                let mut meeting = std::mem::replace(&mut latest[later], turn);
                if meeting == NONE {
                    meeting = later;
                }
                while ancestors[meeting] != meeting {
                    ancestors[meeting] = ancestors[ancestors[meeting]];
                    meeting = ancestors[meeting];
                }
                counts[meeting] -= 1;
            }
            if parents[turn] != NONE {
                ancestors[turn] = parents[turn];
                counts[parents[turn]] += counts[turn];
            }
        }
        counts.into_iter().map(isize::unsigned_abs).collect()
    }
}
