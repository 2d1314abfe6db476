//! The records of delimited text, from its header or else its first row.

use std::collections::HashSet;

use super::conventions::{Conventions, Decimal, HashLines};
use super::marks::{Marks, thousands_note};
use super::measure::without_unit;
use super::notation::{Mark, Notation, Value};
use super::number::Leading;
use super::opening::Opening;
use super::sample::{Shape, heads_numbers, sample_with, usual_width};
use super::scanner::{LastLine, Scanner, doubtful_comment, is_tag};
use super::separator::{self, Spaces};
use super::split::{BLANKS, Record, Splitter};
use crate::error::{Choice, Error, Fault, excerpt};

/// What a file is expected to hold, as far as that bears on cutting it into cells.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    /// A table, a matrix or draws.
    Table,
    /// Observed states, whose names may hold spaces.
    States,
    /// Edges or nodes. `%` also opens a comment, and a line may end in attributes in braces.
    Graph,
}

pub(crate) struct Delimited<'a> {
    scanner: Scanner<'a>,
    content: Content,
    /// The opening records that have not been skipped.
    sample: Vec<Shape>,
    title: Vec<Shape>,
    row_names: bool,
    pub(crate) notation: Notation,
}

impl<'a> Delimited<'a> {
    /// Finds the separator and the notation from a sample of the opening records.
    pub(crate) fn open(
        mut scanner: Scanner<'a>,
        conventions: &Conventions,
        content: Content,
    ) -> Result<Self, Error> {
        scanner.retain = true;
        scanner.hash_lines = conventions.hash_lines;
        if content == Content::Graph {
            scanner.splitter.comment_marks = b"#%";
            scanner.splitter.braces = true;
        }
        let mut text = Self {
            scanner,
            content,
            sample: Vec::new(),
            title: Vec::new(),
            row_names: false,
            notation: Notation::new(conventions),
        };
        let declared = separator::declared(&mut text.scanner);
        text.cut(declared)?;
        if conventions.hash_lines.is_none()
            && text.comments().iter().any(|c| is_tag(c.1.as_bytes()))
        {
            text.settle_tags(declared)?;
        }
        if content == Content::Table
            && declared.is_none()
            && text.opening(None).is_one_column(&text.sample)
        {
            text.cut(Some(b','))?;
        }
        text.infer_thousands();
        text.scanner.retain = false;
        Ok(text)
    }

    /// Samples the file with `separator`, or else with the one that suits it best.
    fn cut(&mut self, separator: Option<u8>) -> Result<(), Error> {
        let spaces = match self.content {
            Content::Table => Spaces::IfRegular,
            Content::States => Spaces::IfQuoted,
            Content::Graph => Spaces::Always,
        };
        self.scanner.splitter.separator = match separator {
            Some(separator) => separator,
            None => separator::choose(&mut self.scanner, &self.notation, spaces)?,
        };
        let notation = &self.notation;
        self.sample = sample_with(&mut self.scanner, |start, record| {
            Shape::of(start, record, notation)
        })?;
        Ok(())
    }

    /// Takes lines such as `#rust,go` for rows if such a first cell also occurs further right.
    fn settle_tags(&mut self, declared: Option<u8>) -> Result<(), Error> {
        let is_all_comments = self.sample.is_empty();
        self.scanner.hash_lines = Some(HashLines::Rows);
        self.scanner.comments.clear();
        self.cut(declared)?;
        let marks = self.scanner.splitter.comment_marks;
        let is_marked = |shape: &&Shape| marks.contains(&shape.text.as_bytes()[0]);
        let marked = || {
            self.sample
                .iter()
                .filter(is_marked)
                .filter(|shape| shape.fields > 1)
        };
        let tags: HashSet<_> = marked().map(|shape| &shape.cells[0].text).collect();
        let mut later = self.sample.iter().flat_map(|shape| &shape.cells[1..]);
        if later.any(|cell| tags.contains(&cell.text)) {
            return Ok(());
        }
        if is_all_comments && let Some(first) = marked().next() {
            return Err(self.doubt_comment(first.line, &first.text));
        }
        self.scanner.hash_lines = None;
        self.scanner.comments.clear();
        self.cut(declared)
    }

    /// Takes a mark for that of thousands where the file shows that the other one is decimal. A
    /// file that is separated by commas, or that counts dollars or pounds, has decimal points.
    fn infer_thousands(&mut self) {
        if self.notation.declared.is_some() {
            return;
        }
        let mut marks = Marks::default();
        let (mut by_commas, mut by_points) = (self.separator() == b',', false);
        for cell in self.sample.iter().flat_map(|shape| &shape.cells) {
            let measured = (cell.value == Value::Text)
                .then(|| without_unit(&cell.text))
                .flatten();
            let number = measured.as_ref().map_or(&*cell.text, |parts| &parts.0);
            if let Value::Number(_, Mark::Groups { mark, .. }) =
                marks.read(&self.notation, number.as_bytes(), 0)
            {
                by_commas |= mark == ',';
                by_points |= mark == '.';
            }
            by_commas |= measured.is_some_and(|(_, unit)| unit == "$" || unit == "£");
        }
        let (points, commas) = marks.evidence();
        let likely = self.notation.likely.filter(|_| !points && !commas);
        self.notation.thousands = (likely.map(Decimal::thousands))
            .or((by_commas && !commas).then_some(','))
            .or((by_points && !points).then_some('.'));
    }

    fn opening(&self, header: Option<bool>) -> Opening {
        Opening {
            separator: self.separator(),
            header,
            bare_row_names: self.content == Content::Table,
        }
    }

    /// Passes over a title. `header` says whether a header follows it, if that is known.
    pub(crate) fn skip_title(&mut self, header: Option<bool>) {
        let opening = self.opening(header);
        self.skip(opening.title_length(&self.sample));
        self.row_names = opening.has_row_names(&self.sample);
    }

    /// Passes over the first `count` records of the sample, unless that leaves none.
    pub(crate) fn skip(&mut self, count: usize) {
        if let Some(first) = self.sample.get(count) {
            self.scanner.position = first.start;
            self.title.extend(self.sample.drain(..count));
        }
    }

    pub(crate) fn source(&self) -> &str {
        self.scanner.source()
    }

    pub(crate) fn separator(&self) -> u8 {
        self.scanner.splitter.separator
    }

    /// The opening records below any title.
    pub(crate) fn sample(&self) -> &[Shape] {
        &self.sample
    }

    /// The records that were passed over.
    pub(crate) fn title(&self) -> &[Shape] {
        &self.title
    }

    /// Those records, for the line that says what was left out.
    pub(crate) fn passed_over(&self) -> Vec<String> {
        let describe = |shape: &Shape| format!("line {} ({})", shape.line, excerpt(&shape.text));
        self.title.iter().map(describe).collect()
    }

    /// Whether the first record is a header that lacks a cell above the rows' names.
    pub(crate) fn has_row_names(&self) -> bool {
        self.row_names
    }

    /// Whether the first record has numbers, and no text above a column of numbers.
    pub(crate) fn opens_with_data(&self) -> bool {
        let has_number = self.sample.first().is_some_and(Shape::has_number);
        has_number && !self.row_names && !heads_numbers(&self.sample)
    }

    /// The first comments met so far, each with its line. Those above the table are always met.
    pub(crate) fn comments(&self) -> &[(u64, String)] {
        &self.scanner.comments
    }

    /// The comments above the first record.
    pub(crate) fn opening_comments(&self) -> &[(u64, String)] {
        let first = self.sample.first().map_or(u64::MAX, |shape| shape.line);
        &self.comments()[..self.comments().partition_point(|comment| comment.0 < first)]
    }

    /// The cells of a `comment`, if there are as many as in a row.
    fn commented_cells(&self, comment: &str) -> Option<Vec<String>> {
        let cells = self.scanner.splitter.cells(&comment[1..])?;
        (cells.len() == usual_width(&self.sample)).then_some(cells)
    }

    /// The columns' names, if the last comment above the rows gives them, as NumPy's does.
    pub(crate) fn commented_header(&self) -> Option<Vec<String>> {
        let names = self.commented_cells(&self.opening_comments().last()?.1)?;
        let is_number = |name: &String| self.notation.value(name.as_bytes()).is_number();
        (!names.iter().any(is_number)).then_some(names)
    }

    /// Refuses a line such as `#rust,go` just above the first row, where no header tells the two apart.
    pub(crate) fn check_first_row(&self) -> Result<(), Error> {
        match self.opening_comments().last() {
            Some((line, comment))
                if self.scanner.hash_lines.is_none()
                    && is_tag(comment.as_bytes())
                    && self.commented_cells(comment).is_some() =>
            {
                Err(self.doubt_comment(*line, comment))
            }
            _ => Ok(()),
        }
    }

    fn doubt_comment(&self, line: u64, text: &str) -> Error {
        Error::line(self.source(), line, doubtful_comment(text.as_bytes()))
    }

    /// Refuses the numbers that `marks` has seen if they have two readings, calling them `what`.
    /// Gives a note if a mark was taken to separate thousands.
    pub(crate) fn check_marks(&self, marks: &Marks, what: &str) -> Result<Option<String>, Error> {
        let mut doubts = Marks::doubts([marks].into_iter(), &self.notation, self.separator());
        if let Some((line, doubt)) = doubts.pop().flatten() {
            let fault = Fault::settled_by(Choice::Decimal, format!("{what} {doubt}"));
            return Err(Error::line(self.source(), line, fault));
        }
        Ok(marks.assumed().map(|(_, cell)| thousands_note(what, cell)))
    }

    pub(crate) fn treat_last_line(&mut self, rule: LastLine) {
        self.scanner.last_line = rule;
    }

    pub(crate) fn treat_hash_lines(&mut self, rule: HashLines) {
        self.scanner.hash_lines = Some(rule);
    }

    /// The last line, if it was dropped as cut short.
    pub(crate) fn dropped_line(&self) -> Option<u64> {
        self.scanner.dropped_line
    }

    /// The first empty line met so far below the first record.
    pub(crate) fn empty_line(&self) -> Option<u64> {
        self.scanner.empty_line
    }

    #[inline]
    pub(crate) fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        if !self.scanner.advance()? {
            return Ok(None);
        }
        let width = self.scanner.record().len() + usize::from(self.row_names);
        self.scanner.width.get_or_insert(width);
        Ok(Some(self.scanner.record()))
    }

    /// Takes the first record as the columns' names, with an empty one for a column of row names.
    pub(crate) fn header(&mut self) -> Result<Vec<String>, Error> {
        let Some(record) = self.next_record()? else {
            return Ok(Vec::new());
        };
        let (line, names) = (record.line, record.texts());
        let mut names = names.map_err(|fault| Error::line(self.source(), line, fault))?;
        if self.row_names {
            names.insert(0, String::new());
        }
        Ok(names)
    }

    /// The line that is read next.
    pub(crate) fn line(&self) -> u64 {
        self.scanner.position.line
    }

    /// Appends the next row if it is bare numbers, one for each column, and shows each to `note`.
    /// Faster than `next_record`, to which any other row is left.
    #[inline]
    pub(crate) fn plain_row<C>(
        &mut self,
        columns: &mut [C],
        values: &mut Vec<f64>,
        note: impl Fn(&mut C, Leading, &[u8]),
    ) -> bool {
        values.try_reserve(columns.len()).is_ok() && self.scanner.plain_row(columns, values, note)
    }
}

/// The words of `line`, which may be in quotes, unless it is malformed.
pub(crate) fn words(line: &str) -> Option<Vec<String>> {
    let splitter = Splitter {
        separator: BLANKS,
        comment_marks: b"",
        braces: false,
    };
    splitter.cells(line)
}
