//! A checkpoint's contents: a stable part that every later release opens, and a kernel part that only its own does.

use mc_core::Draws;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::subject::Identity;
use crate::{Error, Options, Sampler};

/// Names the layout of the kernel part. Raise the last number with any change to a kernel's saved fields.
const KERNEL_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/3");

/// The attempt under way, and all that was decided on the way to it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Course {
    /// Never `Auto`.
    pub(crate) sampler: Sampler,
    /// Whether the chains take their metric and starts from the mode.
    pub(crate) from_mode: bool,
    /// Whether the sampler follows a surrogate, and is corrected against all rows.
    pub(crate) corrected: bool,
    /// Whether the model gives no values, so that no exact sampler can take over.
    pub(crate) gradients_only: bool,
    /// How often NUTS has started again with shorter steps.
    pub(crate) retries: usize,
    /// The sweeps for each draw, once an attempt has shown that one is too few.
    pub(crate) thin: u64,
    /// Whether warm-up has been lengthened, after first draws that were still on their way.
    pub(crate) warms_longer: bool,
    /// A stochastic-gradient plan's step size, once it has been tried, and the rows that the plan has visited.
    pub(crate) plan: Option<(f64, u64)>,
    /// Row terms evaluated before this attempt, beyond those.
    pub(crate) rows_visited: u64,
    /// Why this sampler runs, and what was tried before.
    pub(crate) notes: Vec<String>,
    /// The draws in each chain that another version made.
    pub(crate) inherited: u64,
    /// The rows that `sg` may read, if subsampling is at hand for when they do not do.
    pub(crate) sg_rows: Option<u64>,
    /// What sequential Monte Carlo found, once it has run.
    pub(crate) survey: Option<crate::explore::Survey>,
}

/// The stable part's text. It is JSON, so that later releases can add keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) identity: Identity,
    pub(crate) options: Options,
    pub(crate) course: Course,
    /// The names of the sampler's statistics.
    pub(crate) statistics: Vec<String>,
}

/// A chain's number of draws, its recorded values and its statistics, each draw by draw.
pub(crate) type Kept = (usize, Vec<f64>, Vec<f64>);

/// A fit between two rounds.
pub(crate) struct Saved {
    pub(crate) request: Request,
    pub(crate) kept: Vec<Kept>,
    /// Each chain's state. A migrated run may have none.
    pub(crate) positions: Vec<Vec<f64>>,
    /// The stop rule, the kernels and the streams. Absent if another version wrote them.
    pub(crate) kernels: Option<Vec<u8>>,
}

type Layout = (String, Vec<Kept>, Vec<Vec<f64>>, String, Option<Vec<u8>>);

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    postcard::to_stdvec(value)
        .map_err(|cause| Error::Checkpoint(format!("it cannot be made ({cause})")))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Checkpoint(format!("its contents cannot be read ({cause})"))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

impl Saved {
    pub(crate) fn into_bytes(self) -> Result<Vec<u8>, Error> {
        let request = serde_json::to_string(&self.request).map_err(unreadable)?;
        let layout: Layout = (
            request,
            self.kept,
            self.positions,
            KERNEL_VERSION.into(),
            self.kernels,
        );
        encode(&layout)
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let (request, kept, positions, version, kernels): Layout = decode(bytes)?;
        Ok(Self {
            request: serde_json::from_str(&request).map_err(unreadable)?,
            kept,
            positions,
            kernels: kernels.filter(|_| version == KERNEL_VERSION),
        })
    }

    /// Migrates the contents of a checkpoint of format version 1. Only its first fields have a layout apart from
    /// the kernels', so the `draws` come from the chain files beside it, as far as all of them reach.
    pub(crate) fn from_version_1(bytes: &[u8], draws: Option<&Draws>) -> Result<Self, Error> {
        let (fingerprint, options, plan, rows_visited): (u64, Options, Option<(f64, u64)>, u64) =
            decode(bytes)?;
        let sampler = match options.sampler {
            Sampler::Auto if plan.is_some() => Sampler::Sg,
            Sampler::Auto => Sampler::Nuts,
            given => given,
        };
        let draws = draws.filter(|draws| draws.chains().len() == options.chains);
        let kept = draws.map(|draws| {
            let length = draws.draws_per_chain();
            let chains = draws.chains().iter().zip(draws.statistics().chains());
            let kept = chains.map(|(values, statistics)| {
                let [values, statistics] = [values, statistics]
                    .map(|all| all.iter().copied().take(length * all.ncols()).collect());
                (length, values, statistics)
            });
            kept.collect()
        });
        Ok(Self {
            request: Request {
                identity: Identity::hashed(fingerprint),
                options,
                course: Course {
                    sampler,
                    from_mode: true,
                    plan,
                    rows_visited,
                    ..Course::default()
                },
                statistics: draws
                    .map(|draws| draws.statistics().names().to_vec())
                    .unwrap_or_default(),
            },
            kept: kept.unwrap_or_default(),
            positions: Vec::new(),
            kernels: None,
        })
    }
}
