//! Finding an edge list's separator, header and columns from its opening lines.

use super::fields::{BLANKS, cells, has_content};
use crate::delimited::Value;
use crate::lines::{Lines, whole_number};
use crate::{Error, MAX_LINE_BYTES};

const SAMPLE_LINES: usize = 128;
/// The most lines of title and header.
const PREAMBLE_LINES: usize = 12;
const SOURCES: &[&str] = &[
    "source", "src", "from", "origin", "start", "citing", "node1", "id1",
];
const TARGETS: &[&str] = &[
    "target",
    "tgt",
    "dst",
    "dest",
    "destination",
    "to",
    "end",
    "cited",
    "node2",
    "id2",
];
const WEIGHTS: &[&str] = &["weight", "weights", "edgeweight", "value", "count", "w"];

/// Lines with content, each with its number.
pub(super) type Sample = Vec<(u64, Vec<u8>)>;

pub(super) fn take_sample(lines: &mut Lines) -> Result<Sample, Error> {
    let (mut sample, mut bytes) = (Vec::new(), 0);
    while sample.len() < SAMPLE_LINES
        && bytes < MAX_LINE_BYTES
        && let Some((number, line)) = lines.next()?
    {
        if has_content(line) && !(sample.is_empty() && line.starts_with(b"sep=")) {
            bytes += line.len();
            sample.push((number, line.to_vec()));
        }
    }
    Ok(sample)
}

/// The part of a sample that is surely below any title.
fn body<T>(sample: &[T]) -> &[T] {
    &sample[PREAMBLE_LINES.min(sample.len() / 2)..]
}

fn is_number(cell: &[u8]) -> bool {
    Value::of(cell).is_number()
}

/// The separator that cuts the most lines. Blanks lose ties, as labels may hold them.
pub(super) fn choose_separator(sample: &Sample) -> u8 {
    let rows = |separator| {
        body(sample)
            .iter()
            .map(move |(_, line)| cells(line, separator))
    };
    // In `a b 0,5` and `1 2<tab>5`, what looks like the separator is not.
    let blanks_fit = rows(BLANKS).all(|row| match row[..] {
        [source, target, weight] => {
            let numbered = whole_number(source).and(whole_number(target)).is_some();
            let plain = !source.iter().chain(target).any(|byte| b",;".contains(byte));
            is_number(weight) && (numbered || plain && weight.contains(&b','))
        }
        _ => false,
    });
    let tabs_fit = rows(b'\t').all(|row| row.len() == 3);
    if blanks_fit && !tabs_fit {
        return BLANKS;
    }
    let cut = |&separator: &u8| rows(separator).filter(|row| row.len() > 1).count();
    [BLANKS, b',', b';', b'\t']
        .into_iter()
        .max_by_key(cut)
        .unwrap_or(BLANKS)
}

/// The column whose heading is one of `names`, perhaps followed by `node` or `id`.
fn column(row: &[&[u8]], names: &[&str]) -> Option<usize> {
    row.iter().position(|cell| {
        let mut name = String::from_utf8_lossy(cell).to_lowercase();
        name.retain(char::is_alphanumeric);
        names.contains(&name.as_str())
            || names.contains(&name.trim_end_matches("id").trim_end_matches("node"))
    })
}

pub(super) struct Layout {
    pub(super) separator: u8,
    /// The sampled lines that are a title or the header.
    pub(super) skipped: usize,
    pub(super) width: usize,
    /// The columns of the source and the target.
    pub(super) ends: [usize; 2],
    pub(super) weight: Option<usize>,
    /// Whether it is known that the first line not skipped is an edge.
    pub(super) settled: bool,
}

impl Layout {
    pub(super) fn of(sample: &Sample, header: Option<bool>) -> Self {
        let separator = choose_separator(sample);
        let rows: Vec<_> = sample
            .iter()
            .map(|(_, line)| cells(line, separator))
            .collect();
        let body = body(&rows);
        let as_wide = |width: &usize| body.iter().filter(|row| row.len() == *width).count();
        let width = body.iter().map(Vec::len).max_by_key(as_wide).unwrap_or(2);
        let numbered = body
            .iter()
            .all(|row| row.iter().take(2).all(|cell| is_number(cell)));
        let mut layout = Self {
            separator,
            skipped: 0,
            width: width.clamp(2, 3),
            ends: [0, 1],
            weight: (width > 2).then_some(2),
            settled: header.is_some(),
        };
        let recurs =
            |at: usize, cell: &[u8]| rows[at + 1..].iter().flatten().any(|other| *other == cell);
        let named = |at: usize| {
            let row = &rows[at];
            let ends = [column(row, SOURCES)?, column(row, TARGETS)?];
            let is_heading = header == Some(true) || !ends.iter().any(|&end| recurs(at, row[end]));
            let fits = row.len() == width || separator != BLANKS;
            (is_heading && fits && !row.iter().any(|cell| is_number(cell))).then_some(ends)
        };
        let preamble = PREAMBLE_LINES.min(rows.len());
        for (at, row) in rows[..preamble].iter().enumerate() {
            if header != Some(false)
                && let Some(ends) = named(at)
            {
                let third = (row.len() == 3 && ends[0] + ends[1] == 1).then_some(2);
                layout.weight = column(row, WEIGHTS).or(third);
                (layout.ends, layout.width) = (ends, row.len());
                (layout.skipped, layout.settled) = (at + 1, true);
                break;
            }
            // With its own separator, a stray line may still be an edge.
            let words = if row.len() == 1 {
                cells(row[0], BLANKS)
            } else {
                row.clone()
            };
            let labels = &words[..words.len().min(2)];
            let strangers = !labels.iter().all(|cell| is_number(cell))
                && (words.len() > 3 || !labels.iter().any(|cell| recurs(at, cell)));
            let text_for_weight = words
                .get(2)
                .is_some_and(|cell| Value::of(cell) == Value::Text);
            let above_header =
                row.len() != width && (at + 1..preamble).any(|at| named(at).is_some());
            let is_text = numbered
                || text_for_weight
                || above_header
                || row.len() == 1 && (separator != b'\t' || words.len() != width);
            if row.len() == width && header == Some(true) {
                layout.skipped = at + 1;
                break;
            }
            let declared_edge = row.len() == width && header == Some(false);
            if declared_edge || !(strangers && is_text) || at + 1 == rows.len() {
                break;
            }
            layout.skipped = at + 1;
            layout.settled |= row.len() == width;
        }
        layout
    }
}
