//! Parameters' names as the columns of a Stan CSV file, and back.
//!
//! Stan's readers take only Stan's own names: identifiers, with `.1.2` for a place in a whole
//! array. Any other name is replaced by an identifier like it, and a comment lists the pairs.

use std::collections::{HashMap, HashSet};

use unicode_normalization::is_nfc;

use crate::percent::{decode_name, encode_name};

/// What R would rename, a spreadsheet would take for a value, or ArviZ for a dimension.
#[rustfmt::skip]
const RESERVED: [&str; 19] = [
    "chain", "draw", "true", "false", "nan", "inf", "infinity", "na", "null", "if", "else", "repeat",
    "while", "function", "for", "in", "next", "break", "lp",
];

/// The columns' names in a file.
pub(super) struct Headings {
    pub(super) columns: Vec<String>,
    /// `column:name` for each parameter whose name does not follow from its column's.
    pub(super) renamed: Vec<String>,
}

impl Headings {
    pub(super) fn of(names: &[String]) -> Self {
        let mut taken: HashSet<_> = names
            .iter()
            .filter(|name| identifier(name) == **name)
            .cloned()
            .collect();
        let (mut columns, mut renamed) = (Vec::new(), Vec::new());
        let mut numbers = HashMap::new();
        let same_stem =
            |a: &String, b: &String| indexed(a).zip(indexed(b)).is_some_and(|(a, b)| a.0 == b.0);
        for group in names.chunk_by(same_stem) {
            if whole_array(group).is_some_and(|stem| taken.insert(stem.into())) {
                columns.extend(
                    group
                        .iter()
                        .map(|name| name.replace(['[', ','], ".").replace(']', "")),
                );
                continue;
            }
            for name in group {
                let mut column = identifier(name);
                if column != *name {
                    let stem = column.clone();
                    while !taken.insert(column.clone()) {
                        let number = numbers.entry(stem.clone()).or_insert(1);
                        *number += 1;
                        column = format!("{}_{number}", stem.trim_end_matches('_'));
                    }
                    // Spaces part the pairs, and without them no name can pass for one of Stan's remarks.
                    renamed.push(format!(
                        "{column}:{}",
                        encode_name(name).replace(' ', "%20")
                    ));
                }
                columns.push(column);
            }
        }
        Self { columns, renamed }
    }
}

/// `name` if it is an identifier, and else its words joined by `_`.
pub(super) fn identifier(name: &str) -> String {
    let normal = is_nfc(name);
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_' || (normal && c.is_alphabetic());
    let words: Vec<_> = name
        .split(|c| !is_part(c))
        .filter(|word| !word.is_empty())
        .collect();
    let mut joined = words.join("_");
    while joined.ends_with("__") {
        joined.pop();
    }
    if !joined.starts_with(char::is_alphabetic) {
        joined.insert(0, 'x');
    }
    if RESERVED.contains(&joined.to_lowercase().as_str()) {
        joined.push('_');
    }
    joined
}

/// The stem and the indices of a name such as `theta[1,2]`.
fn indexed(name: &str) -> Option<(&str, Vec<usize>)> {
    let (stem, indices) = name.strip_suffix(']')?.split_once('[')?;
    let index = |digits: &str| {
        digits
            .parse()
            .ok()
            .filter(|_| !digits.starts_with(['0', '+']))
    };
    Some((stem, indices.split(',').map(index).collect::<Option<_>>()?))
}

/// The stem of `names`, if they are all the places of one array, with the first index running fastest.
fn whole_array(names: &[String]) -> Option<&str> {
    let (stem, sizes) = indexed(names.last()?)?;
    let is_at = |(mut place, name): (usize, &String)| {
        let next_index = |size: &usize| {
            let index = place % size + 1;
            place /= size;
            index
        };
        let expected: Vec<_> = sizes.iter().map(next_index).collect();
        place == 0 && indexed(name).is_some_and(|found| found.1 == expected)
    };
    (identifier(stem) == stem && names.iter().enumerate().all(is_at)).then_some(stem)
}

/// What gives back a parameter's name from its column's, given the comment that lists the pairs.
/// Files of release 0.1.0 have no such comment, and percent-encoded columns.
pub(crate) fn restorer(renamed: &str) -> impl Fn(&str) -> String {
    let pairs = renamed
        .split([' ', '\t', ',', ';'])
        .filter_map(|pair| pair.split_once(':'));
    let names: HashMap<_, _> = pairs.collect();
    move |column| {
        decode_name(
            &names
                .get(column)
                .map_or_else(|| bracketed(column), |&name| name.into()),
        )
    }
}

/// `theta.1.2` as `theta[1,2]`. Other names stay as they are.
pub(crate) fn bracketed(name: &str) -> String {
    let is_index = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match name.split_once('.') {
        Some((stem, indices)) if indices.split('.').all(is_index) => {
            format!("{stem}[{}]", indices.replace('.', ","))
        }
        _ => name.into(),
    }
}
