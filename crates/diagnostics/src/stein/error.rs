//! Why a Stein discrepancy cannot be computed.

/// Why a Stein discrepancy cannot be computed. Messages count chains and draws from 1.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error("a Stein discrepancy needs at least one draw of one parameter")]
    Empty,
    #[error("there are {draws} chains of draws but {scores} of scores")]
    Chains { draws: usize, scores: usize },
    #[error("chain {} has {} draws of {} parameters, but its scores are {} by {}", chain + 1, draws.0, draws.1, scores.0, scores.1)]
    Shape {
        chain: usize,
        draws: (usize, usize),
        scores: (usize, usize),
    },
    #[error("the scores have {name:?} in another column than the draws; give both in one order")]
    Order { name: String },
    #[error("the {what} of {name:?} is {value} at draw {} of chain {}", draw + 1, chain + 1)]
    NonFinite {
        what: &'static str,
        name: String,
        chain: usize,
        draw: usize,
        value: f64,
    },
    #[error(
        "{name:?} never changes, so it gives the kernel no scale; leave it out, or use a raw or fixed scale"
    )]
    Constant { name: String },
    #[error("the values or scores of {name:?} are too large on the kernel's scale")]
    Overflow { name: String },
    #[error("a fixed scale needs {parameters} positive, finite numbers, one for each parameter")]
    Scale { parameters: usize },
    #[error(
        "weights must be {draws} finite numbers, one for each draw, none negative and not all zero"
    )]
    Weights { draws: usize },
    #[error(
        "{draws} draws are more than the {limit} that the kernel Stein discrepancy takes; thin them, or use the polynomial discrepancy"
    )]
    TooManyDraws { draws: usize, limit: usize },
    #[error(
        "{parameters} parameters are more than the {limit} that the polynomial Stein discrepancy takes"
    )]
    TooManyParameters { parameters: usize, limit: usize },
    #[error("cannot thin {draws} draws to {wanted}; ask for 1 to {draws}")]
    Thin { wanted: usize, draws: usize },
    #[error(
        "{draws} draws with an autocorrelation time of {time:.1} are too few for a Stein test; run longer"
    )]
    TooShort { draws: usize, time: f64 },
    #[error("tuning needs a candidate, a positive budget and at least two points to score")]
    NothingToTune,
    #[error("every candidate failed; the first because {first}")]
    AllFailed { first: String },
}
