//! What `--scores` adds to a diagnosis.

use anyhow::Result;
use diagnostics::Draws;
use diagnostics::stein::{Check, Options, Scale};
use formats::DrawsFile;

use super::{Args, Kernel};

/// Checks the draws after burn-in. Thinned rows are counted as in the file.
pub(super) fn check(
    args: &Args,
    file: &DrawsFile,
    scores: &Draws,
    burn_in: usize,
) -> Result<Check> {
    let mut options = Options::new(args.seed);
    options.thin_to = args.thin_to.map(|count| count as usize);
    options.scale = match args.kernel {
        Kernel::Standardized => Scale::Standardized,
        Kernel::Raw => Scale::Raw,
    };
    let mut check = Check::new(&file.draws.skip(burn_in), &scores.skip(burn_in), &options)?;
    let rows: Vec<_> = file.rows.iter().flat_map(|rows| &rows[burn_in..]).collect();
    for draw in check.thinned_rows.iter_mut().flatten() {
        *draw = *rows[*draw];
    }
    Ok(check)
}

pub(super) fn facts(check: &Check) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    for (label, value) in [
        ("Kernel Stein discrepancy", check.ksd),
        ("Polynomial Stein discrepancy", check.polynomial_discrepancy),
    ] {
        facts.extend(value.map(|value| (label, format!("{value:.3e}"))));
    }
    facts.extend((check.p_value()).map(|p| ("Stein test", format!("p = {p:.4}"))));
    facts.extend(check.thinned_rows.as_ref().map(|rows| {
        let rows: Vec<_> = rows.iter().map(usize::to_string).collect();
        ("Thinned rows, counted from 0", rows.join(" "))
    }));
    facts.extend((check.notes.iter()).map(|note| ("Stein note", note.clone())));
    facts
}
