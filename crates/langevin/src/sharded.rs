//! A posterior whose rows are spread over the ranks of a cluster.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use mc_core::rand::Rng;
use mc_core::{
    Cluster, Draws, Gradient, Kernel, LogDensity, Resumable, Settings, Start, Step, StepError,
    Stream, with_scratch,
};

use crate::{Error, GradientEstimator, Minibatch, Posterior, Potential};

/// The log density -U₀(θ) - Σᵣ Σᵢ Uᵣᵢ(θ), where rank r holds only its own rows i.
///
/// Each evaluation is a sum over all ranks, so all must run the same single chain, as
/// [`sample`](Self::sample) does. Ranks found at different θ get NaN from then on, never a sum of unrelated terms.
///
/// ```
/// use langevin::{Error, Potential, Sharded};
/// use mc_core::{Cluster, Draws, Settings, Start};
///
/// fn on_each_rank(own_rows: &impl Potential, ranks: &dyn Cluster) -> Result<Draws, Error> {
///     let start = Start::dispersed(own_rows.dimension());
///     Sharded::new(own_rows, ranks)?.sample(mcmc::nuts(), start, Settings::new(1).chains(1))
/// }
/// ```
pub struct Sharded<'a> {
    shard: &'a dyn Potential,
    cluster: &'a dyn Cluster,
    /// Held during a sum, so that every rank stops summing after the same one.
    in_step: Mutex<bool>,
}

impl<'a> Sharded<'a> {
    /// `shard` has this rank's rows and the whole prior, which is counted once. Every rank must call this.
    /// θ must mean the same on all, so any scaling or coding of predictors must come from the whole table.
    ///
    /// # Errors
    /// If the ranks' dimensions or [coordinates](Potential::coordinates) differ.
    pub fn new(shard: &'a dyn Potential, cluster: &'a dyn Cluster) -> Result<Self, Error> {
        check_alike(cluster, "dimensions", &shard.dimension().to_string())?;
        check_alike(
            cluster,
            "scalings of their predictors",
            &shard.coordinates(),
        )?;
        Ok(Self {
            shard,
            cluster,
            in_step: Mutex::new(true),
        })
    }

    /// Runs one chain, of which every rank gets the same draws. All must pass the same arguments.
    ///
    /// # Errors
    /// As [`mc_core::sample`], and if several chains are asked for or the ranks fall out of step.
    pub fn sample<K>(&self, kernel: K, start: Start<'_>, settings: Settings) -> Result<Draws, Error>
    where
        K: Kernel<Self, State = [f64]> + Clone + Send,
    {
        check_alike(self.cluster, "settings", &format!("{settings:?}"))?;
        if settings.chains != 1 {
            return Err(invalid(
                "sharded rows take one chain at a time; run it again with other seeds",
            )
            .into());
        }
        let draws = mc_core::sample(self, kernel, start, settings);
        self.check_in_step()?;
        Ok(draws?)
    }

    /// The check that [`sample`](Self::sample) ends with, for one chain driven by [`mc_core::Run`], as for
    /// checkpoints. Each rank then keeps its own checkpoint.
    ///
    /// # Errors
    /// If the ranks were ever found at different θ.
    pub fn check_in_step(&self) -> Result<(), Error> {
        if *self.in_step.lock().unwrap_or_else(PoisonError::into_inner) {
            return Ok(());
        }
        Err(invalid(
            "the ranks fell out of step; they need the same kernel, start and kind of processor",
        )
        .into())
    }

    /// Sums `value` and `gradient`, both found at `theta`, over the ranks.
    fn sum(&self, theta: &[f64], value: f64, gradient: &mut [f64]) -> f64 {
        let mut hasher = DefaultHasher::new();
        theta.iter().for_each(|x| x.to_bits().hash(&mut hasher));
        // Marks are all equal just when n Σ m² = (Σ m)², and these are small enough to add exactly.
        let mark = f64::from(hasher.finish() as u16);
        with_scratch(theta.len() + 3, |message| {
            message[..3].copy_from_slice(&[mark, mark * mark, value]);
            message[3..][..gradient.len()].copy_from_slice(gradient);
            let mut in_step = self.in_step.lock().unwrap_or_else(PoisonError::into_inner);
            if *in_step {
                self.cluster.all_sum(message);
                *in_step =
                    self.cluster.size() as u128 * message[1] as u128 == (message[0] as u128).pow(2);
            }
            if !*in_step {
                message.fill(f64::NAN);
            }
            gradient.copy_from_slice(&message[3..][..gradient.len()]);
            message[2]
        })
    }
}

fn invalid(message: &str) -> StepError {
    StepError::Invalid(message.into())
}

fn check_alike(cluster: &dyn Cluster, what: &str, own: &str) -> Result<(), StepError> {
    if cluster.all_agree(own.as_bytes()) {
        Ok(())
    } else {
        Err(invalid(&format!("the ranks have different {what}")))
    }
}

impl LogDensity for Sharded<'_> {
    fn log_density(&self, theta: &[f64]) -> f64 {
        with_scratch(theta.len(), |unused| {
            self.log_density_and_gradient(theta, unused)
        })
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.shard.dimension())
    }
}

impl Gradient for Sharded<'_> {
    fn log_density_and_gradient(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.fill(0.0);
        let own = Posterior(self.shard).add_rows(theta, gradient);
        let potential = self.sum(theta, own, gradient) + self.shard.add_prior(theta, gradient);
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        -potential
    }
}

/// Estimates the gradient of a [`Sharded`] target from one batch on each rank: a sample stratified by shard.
/// The rows that it reports are this rank's.
#[derive(Clone, Debug)]
pub struct ShardedMinibatch {
    own: Minibatch,
    /// Ranks use different amounts of randomness for their batches, so these cannot come from the chain's stream.
    batches: Option<Stream>,
}

impl ShardedMinibatch {
    /// `own` estimates this rank's shard, with any control variates or importances made from that shard.
    pub fn new(own: Minibatch) -> Self {
        Self { own, batches: None }
    }

    fn parts(
        &mut self,
        cluster: &dyn Cluster,
        chain: &mut Stream,
    ) -> (&mut Minibatch, &mut Stream) {
        let fresh = || Stream::new(chain.next_u64(), cluster.rank() as u64);
        (&mut self.own, self.batches.get_or_insert_with(fresh))
    }
}

impl Resumable for ShardedMinibatch {
    type Saved = (<Minibatch as Resumable>::Saved, Option<Stream>);

    fn save(&self) -> Self::Saved {
        (self.own.save(), self.batches.clone())
    }

    fn restore(&mut self, (own, batches): Self::Saved) {
        self.own.restore(own);
        self.batches = batches;
    }
}

impl GradientEstimator<Sharded<'_>> for ShardedMinibatch {
    fn start(&mut self, target: &Sharded<'_>, theta: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(target.dimension(), theta.len())?;
        // A rank that left alone would leave the others waiting.
        let own = self.own.start(target.shard, theta);
        let failures = target.sum(theta, f64::from(own.is_err()), &mut []);
        own?;
        if failures == 0.0 {
            Ok(())
        } else {
            Err(invalid("another rank cannot start from this point"))
        }
    }

    fn estimate(
        &mut self,
        target: &Sharded<'_>,
        theta: &[f64],
        gradient: &mut [f64],
        rng: &mut Stream,
    ) -> Step {
        let (own, rng) = self.parts(target.cluster, rng);
        let cost = own.estimate(target.shard, theta, gradient, rng);
        // Every rank's estimate holds the prior, and only the first keeps it.
        if target.cluster.rank() > 0 {
            with_scratch(theta.len(), |prior| {
                target.shard.add_prior(theta, prior);
                gradient
                    .iter_mut()
                    .zip(prior)
                    .for_each(|(sum, part)| *sum -= *part);
            });
        }
        target.sum(theta, 0.0, gradient);
        cost
    }

    fn next_batch(&mut self, target: &Sharded<'_>, theta: &[f64], rng: &mut Stream) -> Step {
        let (own, rng) = self.parts(target.cluster, rng);
        own.next_batch(target.shard, theta, rng)
    }
}
