//! Parsers for the values of flags.

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Parses one of a few names into a library's enum, which then need not know of clap.
pub(crate) fn choice<T: Copy + Send + Sync + 'static>(
    choices: &[(&'static str, T)],
) -> impl TypedValueParser<Value = T> + use<T> {
    let choices = choices.to_vec();
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).try_map(move |given| {
        choices
            .iter()
            .find(|(name, _)| *name == given)
            .map(|(_, value)| *value)
            .ok_or("unknown choice")
    })
}

pub(crate) fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| *value > 0.0 && value.is_finite())
        .ok_or("it must be a positive number")
}
