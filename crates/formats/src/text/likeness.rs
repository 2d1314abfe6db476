//! Labels that are probably one word typed in two ways.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::error::excerpt;

/// `text` without what depends on the keyboard: letter case, full-width forms and no-break spaces.
///
/// ```
/// assert_eq!(formats::folded("Ｓão\u{a0}Paulo"), formats::folded("são paulo"));
/// ```
pub fn folded(text: &str) -> String {
    text.nfkc().flat_map(char::to_lowercase).collect()
}

/// A note on the first two of `labels` that differ only by [folding](folded), a final full stop or a
/// final `.0`, and yet are kept apart as two `things`.
pub fn note_on_look_alikes<'a>(
    labels: impl Iterator<Item = &'a str> + Clone,
    things: &str,
) -> Option<String> {
    // Most labels are their own plain form, and only the others need be held.
    let is_plain = |label: &str| {
        label
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase())
    };
    let mut plain_forms = HashMap::new();
    let twins = labels
        .clone()
        .filter(|label| !is_plain(label))
        .find_map(|label| {
            let folded = folded(label);
            let plain = folded
                .strip_suffix(".0")
                .or(folded.strip_suffix('.'))
                .unwrap_or(&folded);
            Some([plain_forms.insert(plain.to_owned(), label)?, label])
        });
    let mut plain_labels = labels.filter(|label| is_plain(label));
    let twins =
        twins.or_else(|| plain_labels.find_map(|label| Some([label, *plain_forms.get(label)?])));
    let [one, other] = twins?.map(excerpt);
    Some(format!(
        "{one} and {other} look alike, but are two {things}."
    ))
}
