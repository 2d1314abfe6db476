//! What the processes that share a fit tell each other.

use mc_core::{Cluster, RunError, StepError};
use serde::{Serialize, de::DeserializeOwned};

use crate::checkpoint::{decode, encode};
use crate::{Error, Order};

/// The processes that share a fit, if there are several.
pub type Ranks<'a> = Option<&'a dyn Cluster>;

/// Whether this process is the one that prints and writes.
pub fn leads(ranks: Ranks<'_>) -> bool {
    ranks.is_none_or(|cluster| cluster.rank() == 0)
}

/// Every rank's `own` value, by rank.
pub(crate) fn gather<T: Serialize + DeserializeOwned>(
    cluster: &dyn Cluster,
    own: &T,
) -> Result<Vec<T>, Error> {
    cluster
        .all_gather(&encode(own)?)
        .iter()
        .map(|bytes| decode(bytes))
        .collect()
}

/// The leader's `own` value, on every rank.
pub(crate) fn from_leader<T: Serialize + DeserializeOwned>(
    ranks: Ranks<'_>,
    own: T,
) -> Result<T, Error> {
    let Some(cluster) = ranks else { return Ok(own) };
    let all = gather(cluster, &leads(ranks).then_some(own))?;
    (all.into_iter().flatten().next()).ok_or(Error::RanksDiffer("which of them leads"))
}

/// A chain's failure as it goes between ranks: its number, and its step size if it was unstable or else its message.
type Failure = (usize, Result<f64, String>);

/// What a rank has to say after a round: its order, and whether a trajectory of its chains has diverged.
pub(crate) type Word = (Order, bool);

/// What all ranks do after a round: fail as the first chain that failed on any of them, or else follow the strongest
/// order.
pub(crate) fn agree(ranks: Ranks<'_>, own: Result<Word, RunError>) -> Result<Word, Error> {
    let Some(cluster) = ranks else {
        return Ok(own?);
    };
    let own: Result<Word, Failure> = own.map_err(|error| match error {
        RunError::Chain {
            chain,
            cause: StepError::Unstable { step_size },
        } => (chain, Ok(step_size)),
        RunError::Chain { chain, cause } => (chain, Err(cause.to_string())),
        other => (cluster.rank() + 1, Err(other.to_string())),
    });
    let all = gather(cluster, &own)?;
    let failures = all.iter().filter_map(|outcome| outcome.clone().err());
    if let Some((chain, cause)) = failures.min_by_key(|failure| failure.0) {
        let cause = cause.map_or_else(StepError::Invalid, |step_size| StepError::Unstable {
            step_size,
        });
        return Err(RunError::Chain { chain, cause }.into());
    }
    let join = |all: Word, word: Word| (all.0.max(word.0), all.1 || word.1);
    Ok(all
        .into_iter()
        .flatten()
        .fold((Order::Continue, false), join))
}
