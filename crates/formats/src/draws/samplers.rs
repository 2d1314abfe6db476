//! The names under which samplers write their counters, chain numbers, warm-up marks and statistics.
//!
//! Any column that ends in `__` is a statistic too, as in all of Stan's interfaces. The log densities
//! of BEAST, MrBayes and RevBayes are not listed: their users judge them as they do parameters.

use mc_core::Statistic::{self, *};

/// What a column is, if not a parameter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Chain,
    /// It numbers a chain's draws.
    Draw,
    /// Likewise, but a parameter may well have this name, so the numbers must rise.
    DrawIfRising,
    /// It numbers the rows of a table that was read and saved again.
    RowIfRising,
    /// It is true in warm-up.
    Warmup,
    Statistic(Statistic),
    /// A statistic that no check uses.
    Unused,
}

/// Names in lower case, without the `.` that R's posterior puts before them or the `__` that CmdStanPy
/// puts after.
#[rustfmt::skip]
const BOOKKEEPING: &[(&str, Role)] = &[
    ("chain", Role::Chain),            // posterior, CmdStanPy, PyStan, ArviZ, Turing
    ("chains", Role::Chain),           // RStan's arrays
    ("chain_id", Role::Chain),
    ("walker", Role::Chain),           // ensembles, such as emcee's
    ("replicate_id", Role::Chain),     // RevBayes
    ("iteration", Role::Draw),         // posterior, Turing, RevBayes
    ("iterations", Role::Draw),        // RStan's arrays
    ("iter", Role::Draw),              // CmdStanPy
    ("draw", Role::Draw),              // posterior, CmdStanPy, PyStan, ArviZ
    ("draws", Role::Draw),             // PyStan 3
    ("state", Role::DrawIfRising),     // BEAST 1
    ("sample", Role::DrawIfRising),    // BEAST 2
    ("gen", Role::DrawIfRising),       // MrBayes
    ("step", Role::DrawIfRising),
    ("index", Role::RowIfRising),      // pandas
    ("unnamed: 0", Role::RowIfRising), // pandas
    ("x", Role::RowIfRising),          // R
    ("row", Role::RowIfRising),
    ("id", Role::RowIfRising),
    ("warmup", Role::Warmup),          // PyStan 2
    ("tune", Role::Warmup),            // PyMC
    ("is_adapt", Role::Warmup),        // Turing
];

/// The role that any sampler would mean by `name`.
pub(super) fn bookkeeping(name: &str) -> Option<Role> {
    let bare = name.trim_matches(['.', '_']).to_lowercase();
    BOOKKEEPING
        .iter()
        .find(|row| row.0 == bare)
        .map(|row| row.1)
}

/// The statistics of a family of samplers. Names such as `energy` and `depth` suit a parameter too, so
/// they count only beside a column that gives the sampler away.
pub(super) struct Sampler {
    /// The columns that do, each with whether it must hold only truth values.
    signs: &'static [(&'static str, bool)],
    used: &'static [(&'static str, Statistic)],
    unused: &'static [&'static str],
}

/// ArviZ's names, and those of PyMC and NumPyro, from which it takes them.
#[rustfmt::skip]
pub(super) const ARVIZ: Sampler = Sampler {
    signs: &[("diverging", true)],
    used: &[
        // ArviZ
        ("diverging", Divergent), ("energy", Energy), ("lp", LogDensity), ("tree_depth", TreeDepth),
        ("step_size", StepSize), ("n_steps", Evaluations), ("acceptance_rate", Acceptance),
        // PyMC
        ("model_logp", LogDensity), ("depth", TreeDepth), ("tree_size", Evaluations),
        ("mean_tree_accept", Acceptance),
        // NumPyro
        ("num_steps", Evaluations), ("accept_prob", Acceptance), ("adapt_state.step_size", StepSize),
    ],
    unused: &[
        // PyMC
        "step_size_bar", "energy_error", "max_energy_error", "process_time_diff", "perf_counter_diff",
        "perf_counter_start", "largest_eigval", "smallest_eigval", "index_in_trajectory",
        "reached_max_treedepth", "divergences", "warning", "accept", "accepted", "path_length",
        // NumPyro
        "potential_energy", "mean_accept_prob",
    ],
};

/// Turing's names, which are those of AdvancedHMC.
#[rustfmt::skip]
const TURING: Sampler = Sampler {
    signs: &[("numerical_error", true), ("hamiltonian_energy", false)],
    used: &[
        ("numerical_error", Divergent), ("hamiltonian_energy", Energy), ("lp", LogDensity),
        ("log_density", LogDensity), ("tree_depth", TreeDepth), ("step_size", StepSize),
        ("n_steps", Evaluations), ("acceptance_rate", Acceptance),
    ],
    unused: &[
        "is_accept", "hamiltonian_energy_error", "max_hamiltonian_energy_error", "nom_step_size",
        "logprior", "loglikelihood", "logjoint",
    ],
};

impl Sampler {
    pub(super) fn role(&self, name: &str) -> Option<Role> {
        let is_named = |known: &str| known.eq_ignore_ascii_case(name);
        let used = self.used.iter().find(|row| is_named(row.0));
        let unused = || {
            self.unused
                .iter()
                .any(|known| is_named(known))
                .then_some(Role::Unused)
        };
        used.map(|row| Role::Statistic(row.1)).or_else(unused)
    }
}

/// The sampler that a column called `name` gives away, and whether only if it holds truth values.
pub(super) fn shown_by(name: &str) -> Option<(&'static Sampler, bool)> {
    [&ARVIZ, &TURING].into_iter().find_map(|sampler| {
        let sign = sampler
            .signs
            .iter()
            .find(|sign| sign.0.eq_ignore_ascii_case(name))?;
        Some((sampler, sign.1))
    })
}

/// The part of ArviZ's `InferenceData` that a column came from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    /// The name does not say.
    None,
    Posterior,
    Statistics,
    /// Such as the prior, the warm-up, or each row's log likelihood.
    Other,
}

const OTHER_GROUPS: [&str; 8] = [
    "posterior_predictive",
    "log_likelihood",
    "log_prior",
    "prior",
    "prior_predictive",
    "predictions",
    "sample_stats_prior",
    "unconstrained_posterior",
];

/// The group and the name in a heading of ArviZ's `to_dataframe`, such as
/// `('posterior', 'theta[0]', 'Choate')`. Any other heading is a name as it stands.
pub(super) fn ungrouped(heading: &str) -> (Group, String) {
    let Some(tuple) = heading
        .strip_prefix("('")
        .and_then(|rest| rest.strip_suffix(')'))
    else {
        return (Group::None, heading.into());
    };
    let parts: Vec<_> = tuple
        .split(", ")
        .map(|part| part.trim_matches('\''))
        .collect();
    let (group, parts) = match &parts[..] {
        ["posterior", rest @ ..] => (Group::Posterior, rest),
        ["sample_stats", rest @ ..] => (Group::Statistics, rest),
        [group, rest @ ..] if OTHER_GROUPS.contains(group) || group.starts_with("warmup_") => {
            (Group::Other, rest)
        }
        all => (Group::None, all),
    };
    match parts {
        [] => (Group::None, heading.into()),
        [name, coordinates @ ..] if coordinates.is_empty() || name.ends_with(']') => {
            (group, (*name).into())
        }
        [name, coordinates @ ..] => (group, format!("{name}[{}]", coordinates.join(","))),
    }
}
