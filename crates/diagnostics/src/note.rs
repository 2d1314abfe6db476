//! Why a figure is absent, or needs care.

use serde::{Deserialize, Serialize};

/// Why a figure is absent, or needs care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Note {
    /// A draw is NaN or infinite, or the sd overflows. Every figure is absent.
    #[error("not finite")]
    NonFinite,
    /// A chain has fewer than 12 draws. The diagnostics are absent.
    #[error("too few draws")]
    TooShort,
    /// Every draw is the same. The diagnostics are absent.
    #[error("constant")]
    Constant,
    /// The draws differ by rounding alone, and the diagnostics are absent; or one value is all but a
    /// few of them.
    #[error("nearly constant")]
    NearlyConstant,
    /// Some chain never moves, where others move freely or stay elsewhere.
    #[error("stuck in a chain")]
    Stuck,
    /// The draws keep returning to a few values. Ties may leave a tail ESS undefined.
    #[error("discrete")]
    Discrete,
    /// The tails are a power law like Cauchy's. The mean, the sd and their errors are absent, and the
    /// quantiles hold.
    #[error("heavy tails")]
    HeavyTails,
    /// An ESS was cut to S log10(S), for S draws, beyond which its estimate is unstable.
    #[error("ESS capped")]
    Capped,
    /// R-hat or an ESS misses its threshold, but by no more than is expected somewhere among so many
    /// parameters.
    #[error("within chance")]
    WithinChance,
    /// An argument is out of range: a probability outside [0, 1], or groups of unequal size.
    #[error("an argument is out of range")]
    BadArgument,
    /// The tail is too long for these draws to give an sd with an error that holds, so both are absent.
    #[error("tail too long for an sd")]
    NoSd,
    /// The tail is so long that there may be no variance. The mean, the sd and their errors are absent,
    /// and the quantiles hold.
    #[error("tail too long for a mean or sd")]
    NoMean,
    /// The chains wander off as random walks. There is nothing to estimate, so the mean, the sd and
    /// their errors are absent.
    #[error("improper")]
    Improper,
}
