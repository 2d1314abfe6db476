//! Where chains begin.

use std::sync::Arc;

use super::RunError;
use crate::{Kernel, StepError, Stream};

/// Random starts tried for a chain before giving up.
const ATTEMPTS: usize = 100;

type Pick<'a, S> = dyn Fn(usize, &mut Stream) -> Box<S> + Send + Sync + 'a;

/// The starting points of a run's chains.
///
/// R-hat can only notice a chain that is stuck if the chains begin apart, so prefer
/// [`Start::dispersed`], [`Start::random`] or [`Start::each`] to [`Start::at`].
pub struct Start<'a, S: ?Sized = [f64]> {
    pick: Arc<Pick<'a, S>>,
    attempts: usize,
    count: Option<usize>,
}

impl<S: ?Sized> Clone for Start<'_, S> {
    fn clone(&self) -> Self {
        Self {
            pick: self.pick.clone(),
            ..*self
        }
    }
}

impl<'a, S: ?Sized + 'a> Start<'a, S> {
    /// Every chain begins at `state`.
    pub fn at(state: impl Into<Box<S>>) -> Self
    where
        Box<S>: Clone + Send + Sync,
    {
        let state = state.into();
        Self {
            pick: Arc::new(move |_, _| state.clone()),
            attempts: 1,
            count: None,
        }
    }

    /// Each chain begins at its own state. There must be as many as chains.
    pub fn each(states: impl IntoIterator<Item: Into<Box<S>>>) -> Self
    where
        Box<S>: Clone + Send + Sync,
    {
        let states: Vec<Box<S>> = states.into_iter().map(Into::into).collect();
        let count = Some(states.len());
        Self {
            pick: Arc::new(move |chain, _| states[chain].clone()),
            attempts: 1,
            count,
        }
    }

    /// Each chain draws its start from its own stream, up to 100 times until the target is finite.
    pub fn random<I: Into<Box<S>>>(draw: impl Fn(&mut Stream) -> I + Send + Sync + 'a) -> Self {
        Self {
            pick: Arc::new(move |_, rng| draw(rng).into()),
            attempts: ATTEMPTS,
            count: None,
        }
    }

    pub(super) fn check(&self, chains: usize) -> Result<(), RunError> {
        match self.count {
            Some(count) if count != chains => Err(RunError::Settings(format!(
                "there are {count} starting points for {chains} chains"
            ))),
            _ => Ok(()),
        }
    }

    /// Picks the state of `chain` and starts `kernel` there.
    pub(super) fn place<T: ?Sized>(
        &self,
        chain: usize,
        target: &T,
        kernel: &mut impl Kernel<T, State = S>,
        rng: &mut Stream,
    ) -> Result<Box<S>, StepError> {
        let mut attempt = 1;
        loop {
            let state = (self.pick)(chain, rng);
            match kernel.start(target, &state) {
                Err(StepError::BadStart { .. }) if attempt < self.attempts => attempt += 1,
                outcome => return outcome.map(|()| state),
            }
        }
    }
}

impl Start<'_> {
    /// A random start for each chain, uniform on (-2, 2) in each of `dimension` coordinates.
    pub fn dispersed(dimension: usize) -> Self {
        Self::random(move |rng| {
            (0..dimension)
                .map(|_| rng.near_zero())
                .collect::<Vec<f64>>()
        })
    }
}
