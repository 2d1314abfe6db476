//! Whether the data contradict the prior that was stated for an sd, or for a family's own parameter.

use diagnostics::{Problem, ProblemKind};
use inference::Fit;
use models::PriorLaw;

use super::influence::{CONTRADICTION, HARMFUL};
use crate::priors::Laws;
use crate::{Encoding, Grouping};

/// The problem with the prior `law` of `name`, from which the data lie so many sds.
pub(super) fn contradicted(name: &str, law: PriorLaw, distance: f64, advice: &str) -> Problem {
    Problem {
        kind: ProblemKind::Prior,
        message: format!(
            "The data contradict the prior {law} of {name:?}: they lie at least {distance:.0} sds out under it{advice}. Widen the prior, or check the units."
        ),
        parameters: vec![name.into()],
    }
}

/// A problem for each such parameter whose posterior lies far out under its prior, and is moved by it.
pub(crate) fn check_stated(encoding: &Encoding, laws: &Laws, fit: &Fit) -> Vec<Problem> {
    let sds = |group: &Grouping| Vec::from_iter((0..group.terms.len()).map(|term| group.sd(term)));
    let positive = encoding
        .family
        .extras()
        .iter()
        .map(|&name| name.into())
        .chain(encoding.groups.iter().flat_map(sds));
    let check = |(name, is_positive): (String, bool)| {
        let (law, row) = (laws.get(&name)?, fit.summary.parameter(&name)?);
        // The 90% interval of a normal law is 3.29 sds wide.
        let (median, sd) = (row.q50?, (row.q95? - row.q5?) / 3.29);
        let distance = law.sds_out(median, is_positive);
        (distance > CONTRADICTION && (law.potential(median).1 * sd).abs() > HARMFUL)
            .then(|| contradicted(&name, law, distance, ""))
    };
    positive
        .map(|name| (name, true))
        .chain(encoding.cuts().map(|name| (name, false)))
        .filter_map(check)
        .collect()
}
