//! Which states lead to which.

use serde::{Deserialize, Serialize};

use crate::TransitionMatrix;

const UNSEEN: u32 = u32::MAX;

/// States that can all be reached from one another, and from which no other state leads back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Class {
    /// Its states, ascending.
    pub states: Vec<usize>,
    /// Whether the chain, once inside, stays for ever.
    pub recurrent: bool,
    /// The greatest common divisor of the times at which a return is possible. Absent for a state that can
    /// never return to itself.
    pub period: Option<usize>,
}

impl TransitionMatrix {
    /// The communicating classes, ordered by their first states, in time linear in the entries.
    ///
    /// ```
    /// let chain = markov::TransitionMatrix::from_graph(3, [(0, 1, 1.0), (1, 2, 1.0), (2, 1, 1.0)])?;
    /// let classes = chain.classes();
    /// assert_eq!((classes[0].recurrent, classes[1].recurrent, classes[1].period), (false, true, Some(2)));
    /// # Ok::<(), markov::Error>(())
    /// ```
    pub fn classes(&self) -> Vec<Class> {
        let (component, depth) = self.components();
        let (mut classes, mut numbers) = (Vec::new(), vec![usize::MAX; self.states()]);
        for (from, &own) in component.iter().enumerate() {
            if numbers[own as usize] == usize::MAX {
                numbers[own as usize] = classes.len();
                classes.push(Class {
                    states: Vec::new(),
                    recurrent: true,
                    period: None,
                });
            }
            classes[numbers[own as usize]].states.push(from);
        }
        let alone = classes.len() == 1;
        for (from, &own) in component.iter().enumerate() {
            let class = &mut classes[numbers[own as usize]];
            for (to, _) in self.row(from) {
                if component[to] != own {
                    class.recurrent = false;
                } else if class.period != Some(1) {
                    // A class is connected within the search's tree, so each edge closes a cycle of this length
                    // up to multiples of the period.
                    let gap = (depth[from] + 1).abs_diff(depth[to]) as usize;
                    class.period = Some(gcd(class.period.unwrap_or(0), gap));
                } else if alone {
                    return classes;
                }
            }
        }
        classes
    }

    /// The place of `state` among `states`, which ascend.
    #[inline]
    pub(crate) fn place_among(&self, states: &[usize], state: usize) -> Option<usize> {
        if states.len() == self.states() {
            Some(state)
        } else {
            states.binary_search(&state).ok()
        }
    }

    /// Tarjan's search with a stack of its own. Gives each state its class's root and its depth in the tree.
    fn components(&self) -> (Vec<u32>, Vec<u32>) {
        let states = self.states();
        let (mut order, mut component, mut depth) =
            (vec![UNSEEN; states], vec![UNSEEN; states], vec![0; states]);
        // Each step of the path holds a state, its next entry, and the earliest open state that it reaches.
        let (mut path, mut open, mut seen): (Vec<(usize, usize, u32)>, Vec<usize>, u32) =
            (Vec::new(), Vec::new(), 0);
        for root in 0..states {
            let mut entering = (order[root] == UNSEEN).then_some(root);
            loop {
                if let Some(state) = entering.take() {
                    (order[state], depth[state]) = (seen, path.len() as u32);
                    path.push((state, 0, seen));
                    open.push(state);
                    seen += 1;
                }
                let Some((state, next, earliest)) = path.last_mut() else {
                    break;
                };
                let (columns, values) = self.stored(*state);
                // Once every state is seen and the first is reached, the rest of a row can tell nothing new.
                while entering.is_none()
                    && *next < values.len()
                    && !(*earliest == 0 && seen as usize == states)
                {
                    let to = columns.map_or(*next, |columns| columns[*next] as usize);
                    if values[*next] > 0.0 && component[to] == UNSEEN {
                        entering = (order[to] == UNSEEN).then_some(to);
                        *earliest = order[to].min(*earliest);
                    }
                    *next += 1;
                }
                if entering.is_some() {
                    continue;
                }
                let (state, earliest) = (*state, *earliest);
                path.pop();
                if earliest == order[state] {
                    let first = open
                        .iter()
                        .rposition(|&member| member == state)
                        .unwrap_or(0);
                    open.drain(first..)
                        .for_each(|member| component[member] = state as u32);
                } else if let Some((_, _, parents)) = path.last_mut() {
                    *parents = earliest.min(*parents);
                }
            }
        }
        (component, depth)
    }
}

fn gcd(mut a: usize, mut b: usize) -> usize {
    while b > 0 {
        (a, b) = (b, a % b);
    }
    a
}
