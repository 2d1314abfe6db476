//! What a table's first lines are: a title, a header, and a column of row names.

use std::collections::HashSet;

use super::notation::Value;
use super::sample::{Shape, heads_numbers, usual_width};
use super::split::BLANKS;

/// Whether a first column of this name is a row index. pandas and R leave it unnamed, and give it
/// one of the other names when they read it and save it again.
pub(crate) fn is_row_index(name: &str) -> bool {
    ["", "Unnamed: 0", "...1", "rownames", "__index_level_0__"].contains(&name)
}

/// What a reader knows before it looks at the first lines.
#[derive(Clone, Copy)]
pub(super) struct Opening {
    pub(super) separator: u8,
    /// Whether there is a header, if that is known.
    pub(super) header: Option<bool>,
    /// Whether row names that are not in quotes can be told from data.
    pub(super) bare_row_names: bool,
}

impl Opening {
    /// Whether the first record is a header with no cell above the rows' names, as R writes it.
    pub(super) fn has_row_names(self, sample: &[Shape]) -> bool {
        let [header, rows @ ..] = sample else {
            return false;
        };
        let names = || rows.iter().map(|row| &row.cells[0]);
        let distinct = names().map(|name| &name.text).collect::<HashSet<_>>().len() == rows.len();
        let rise =
            |pair: &[Shape]| pair[0].cells[0].value.number() < pair[1].cells[0].value.number();
        let quoted = names().chain(&header.cells).all(|name| name.quoted);
        let counted =
            names().all(|name| name.text.parse::<u64>().is_ok()) && rows.windows(2).all(rise);
        let worded = self.separator == BLANKS && names().all(|name| name.value == Value::Text);
        // A decimal comma, or a space in a lone column, also makes the rows one cell too wide.
        let bare = self.bare_row_names && self.separator != b',' && header.cells.len() > 1;
        self.header != Some(false)
            && !rows.is_empty()
            && rows.iter().all(|row| row.fields == header.fields + 1)
            && distinct
            && !heads_numbers(rows)
            && (quoted || (bare && !header.has_number() && (counted || worded)))
    }

    /// How many opening records are a title or notes above the table.
    pub(super) fn title_length(self, sample: &[Shape]) -> usize {
        let length = match self.separator {
            BLANKS => self.title_among_blanks(sample),
            _ => self.title_among_separators(sample),
        };
        let header = (0..length).find(|&at| self.has_row_names(&sample[at..]));
        header.unwrap_or(length)
    }

    fn title_among_separators(self, sample: &[Shape]) -> usize {
        let width = usual_width(sample);
        let is_short = |shape: &&Shape| shape.cells.len() < width && shape.has_text();
        let short = sample.iter().take_while(is_short).count();
        let table = &sample[short..];
        let Some(first) = table.first() else {
            return 0;
        };
        if self.header != Some(false) && !first.has_number() && heads_numbers(table) {
            return short;
        }
        // With no clear header below, only a lone text that cannot be a row is passed over.
        let is_no_row = match self.header {
            Some(true) => heads_numbers(table),
            Some(false) => first.cells[0].value.is_number(),
            None => true,
        };
        let lone = |shape: &&Shape| shape.cells.len() == 1 && (shape.fields == 1 || is_no_row);
        sample[..short].iter().take_while(lone).count()
    }

    /// Blanks cut a title too, perhaps to the table's own width.
    fn title_among_blanks(self, sample: &[Shape]) -> usize {
        let width = usual_width(sample);
        let is_wide = |at: usize| sample[at].cells.len() == width;
        let is_row =
            |at: usize| is_wide(at) && sample[at].has_number() && !heads_numbers(&sample[at..]);
        let above_rows = (0..sample.len())
            .take_while(|&at| sample[at].has_text() && !is_row(at))
            .count();
        let is_header =
            |&at: &usize| is_wide(at) && !sample[at].has_number() && heads_numbers(&sample[at..]);
        let header = (0..above_rows).rfind(is_header);
        let is_words = |shape: &Shape| !shape.cells[shape.cells.len() - 1].value.is_number();
        let is_headed = |at: usize| sample.get(at).is_some_and(|shape| !shape.has_number());
        match header.filter(|_| self.header != Some(false)) {
            Some(header) => header,
            // A line that ends in a number is more likely a faulty row than a title.
            None => (0..above_rows)
                .take_while(|&at| !is_wide(at) && (is_words(&sample[at]) || is_headed(at + 1)))
                .count(),
        }
    }

    /// Whether what blanks cut is one column after all, of cells such as `71 kg` or `New York`.
    pub(super) fn is_one_column(self, sample: &[Shape]) -> bool {
        let table = &sample[self.title_length(sample)..];
        let has_later_number =
            |row: &Shape| row.cells[1..].iter().any(|cell| cell.value.is_number());
        self.separator == BLANKS
            && sample.first().is_some_and(|first| first.fields == 1)
            && !sample.iter().any(has_later_number)
            && !table
                .iter()
                .any(|row| row.fields > 1 && row.cells[0].quoted)
            && !heads_numbers(table)
    }
}
