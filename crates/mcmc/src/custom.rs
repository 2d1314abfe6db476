//! Proposals made of closures.

use mc_core::{LogDensity, Resumable, StepError, Stream};

use crate::{Move, Proposal};

/// A state that can be copied: anything `Clone`, and slices.
pub trait Assign {
    /// A copy on the heap.
    fn boxed(&self) -> Box<Self>;

    /// Overwrites `self` with `other`, reusing its memory.
    fn assign(&mut self, other: &Self);

    /// Trades contents with `other`, which has the same length.
    fn exchange(&mut self, other: &mut Self);

    /// The number of coordinates, for a slice.
    fn coordinates(&self) -> Option<usize> {
        None
    }
}

impl<S: Clone> Assign for S {
    fn boxed(&self) -> Box<S> {
        Box::new(self.clone())
    }

    fn assign(&mut self, other: &S) {
        self.clone_from(other);
    }

    fn exchange(&mut self, other: &mut S) {
        std::mem::swap(self, other);
    }
}

impl<E: Clone> Assign for [E] {
    fn boxed(&self) -> Box<[E]> {
        self.into()
    }

    fn assign(&mut self, other: &[E]) {
        self.clone_from_slice(other);
    }

    fn exchange(&mut self, other: &mut [E]) {
        self.swap_with_slice(other);
    }

    fn coordinates(&self) -> Option<usize> {
        Some(self.len())
    }
}

/// Refuses a slice of another length than the target's.
pub(crate) fn check_length<S: Assign + ?Sized>(
    target: &(impl LogDensity<S> + ?Sized),
    state: &S,
) -> Result<(), StepError> {
    match (target.dimension(), state.coordinates()) {
        (Some(expected), Some(found)) => StepError::check_dimension(Some(expected), found),
        _ => Ok(()),
    }
}

/// The proposal that ignores the present state: `draw` overwrites it with y ~ q, and `log_q` is log q
/// plus any constant. The tails of q should be heavier than the target's, or the chain sticks in them.
///
/// ```
/// use mc_core::{Settings, Start, Stream};
///
/// let wide = mcmc::independence(
///     |y: &mut [f64], rng: &mut Stream| y[0] = 3.0 * rng.normal(),
///     |y: &[f64]| -y[0] * y[0] / 18.0,
/// );
/// let target = |x: &[f64]| -0.5 * (x[0] - 1.0).powi(2);
/// let draws = mc_core::sample(&target, mcmc::Metropolis::new(wide), Start::at([0.0]), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 1.0).abs() < 0.15);
/// # Ok::<(), mc_core::RunError>(())
/// ```
pub fn independence<S: ?Sized>(
    draw: impl Fn(&mut S, &mut Stream) + Clone,
    log_q: impl Fn(&S) -> f64 + Clone,
) -> Custom<S, impl Fn(&mut S, &mut Stream) -> f64 + Clone> {
    Custom::new(move |state: &mut S, rng: &mut Stream| {
        let back = log_q(state);
        draw(state, rng);
        back - log_q(state)
    })
}

/// A proposal whose closure edits a copy of the state x into y, and returns the Hastings correction
/// log q(x | y) - log q(y | x).
///
/// ```
/// use mc_core::{Recorder, Run, Settings, Start, Stream};
/// use mcmc::{Custom, Metropolis};
///
/// // Permutations of five things, with weight 2 for each one that is in its own place.
/// let in_place = |order: &[usize]| (0..5).filter(|&i| order[i] == i).count() as f64;
/// let target = |order: &[usize]| in_place(order) * 2.0_f64.ln();
/// let swap = Custom::new(|order: &mut [usize], rng: &mut Stream| {
///     order.swap(rng.below(5), rng.below(5));
///     0.0 // symmetric
/// });
/// let recorder = Recorder::derived(["in_place"], |order, row| row[0] = in_place(order));
/// let start = Start::at([0, 1, 2, 3, 4]);
/// let mut run = Run::new(&target, Metropolis::new(swap), start, recorder, Settings::new(1).thin(10))?;
/// run.finish()?;
/// let mean = run.into_draws()?.pooled("in_place").unwrap().mean().unwrap();
/// assert!((mean - 650.0 / 326.0).abs() < 0.15);
/// # Ok::<(), mc_core::RunError>(())
/// ```
#[derive(Debug)]
pub struct Custom<S: ?Sized, F> {
    edit: F,
    candidate: Option<Box<S>>,
}

impl<S: ?Sized, F: Fn(&mut S, &mut Stream) -> f64> Custom<S, F> {
    /// The proposal for `edit`.
    pub fn new(edit: F) -> Self {
        Self {
            edit,
            candidate: None,
        }
    }
}

impl<S: Assign + ?Sized, F: Clone> Clone for Custom<S, F> {
    fn clone(&self) -> Self {
        Self {
            edit: self.edit.clone(),
            candidate: self.candidate.as_deref().map(S::boxed),
        }
    }
}

impl<T, S, F> Proposal<T> for Custom<S, F>
where
    T: LogDensity<S> + ?Sized,
    S: Assign + ?Sized,
    F: Fn(&mut S, &mut Stream) -> f64,
{
    type State = S;

    fn start(&mut self, target: &T, state: &S) -> Result<f64, StepError> {
        check_length(target, state)?;
        if self
            .candidate
            .as_deref()
            .is_none_or(|old| size_of_val(old) != size_of_val(state))
        {
            self.candidate = Some(state.boxed());
        }
        Ok(target.log_density(state))
    }

    fn propose(&mut self, target: &T, state: &S, _: f64, rng: &mut Stream) -> Move {
        let candidate = &mut **self.candidate.get_or_insert_with(|| state.boxed());
        candidate.assign(state);
        let log_correction = (self.edit)(candidate, rng);
        Move {
            log_density: target.log_density(candidate),
            log_correction,
        }
    }

    fn commit(&mut self, state: &mut S) {
        if let Some(candidate) = &self.candidate {
            state.assign(candidate);
        }
    }
}

impl<S: ?Sized, F> Resumable for Custom<S, F> {
    type Saved = ();

    fn save(&self) {}

    fn restore(&mut self, (): ()) {}
}
