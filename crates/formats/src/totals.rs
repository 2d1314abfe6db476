//! Telling totals from the figures that they sum.

use ndarray::ArrayView1;

/// Totals of rounded figures may be this far from the sum, in relative terms.
const ROUNDING: f64 = 0.005;

/// Whether `label` is one that pandas, R's `addmargins` or a spreadsheet gives to totals.
pub(crate) fn is_total(label: &str) -> bool {
    let names = ["all", "total", "totals", "sum", "grand total", "overall"];
    names
        .iter()
        .any(|name| label.trim_end_matches(':').eq_ignore_ascii_case(name))
}

/// Whether `label` is that of totals, or of another row that a spreadsheet has beside them.
pub(crate) fn is_summary(label: &str) -> bool {
    let names = [
        "average", "avg", "mean", "median", "min", "max", "sd", "count",
    ];
    let label = label.trim_end_matches(':');
    is_total(label) || names.iter().any(|name| label.eq_ignore_ascii_case(name))
}

/// Whether `total` is the sum of `figures`. Those that are NaN do not count.
pub(crate) fn is_sum(total: f64, figures: ArrayView1<'_, f64>) -> bool {
    let sum: f64 = figures.iter().filter(|figure| !figure.is_nan()).sum();
    (sum - total).abs() <= ROUNDING * total.abs()
}

/// Whether the figure at `place` is the sum of the others. Those that are NaN do not count.
pub(crate) fn is_sum_of_the_rest(figures: ArrayView1<'_, f64>, place: usize) -> bool {
    let all: f64 = figures.iter().filter(|figure| !figure.is_nan()).sum();
    (all - 2.0 * figures[place]).abs() <= ROUNDING * figures[place].abs()
}
