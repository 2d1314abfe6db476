//! The columns of a Parquet file, a batch of rows at a time.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::basic::Compression;
use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use unicode_normalization::UnicodeNormalization;

use super::column::{Batch, Datum, Meaning};
use crate::MAX_COLUMNS;
use crate::error::{Error, Fault};
use crate::format::Format;
use crate::input::Input;
use crate::text::is_row_index;

/// The cells in a batch. They are written across rows, so they should fit in the cache.
const BATCH_CELLS: usize = 1 << 16;

struct Column {
    name: String,
    /// Its place among the file's leaves.
    leaf: usize,
    meaning: Meaning,
    /// Absent if the column is not read.
    reader: Option<ColumnReader>,
    batch: Batch,
}

pub(crate) struct Parquet {
    source: String,
    file: Box<dyn FileReader>,
    columns: Vec<Column>,
    next_group: usize,
    /// The rows of the current group that are still to be decoded.
    rows_left: usize,
}

/// Runs a call into the decoder, which panics on some damaged files.
fn guarded<T>(source: &str, call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Error> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(ParquetError::NYI(problem))) => return Err(Error::file(source, problem)),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "the decoder gave up".into(),
    };
    Err(Error::file(
        source,
        format!("this is not a whole Parquet file ({cause}); save or copy it again"),
    ))
}

impl Parquet {
    pub(crate) fn open(mut input: Input<'_>) -> Result<Self, Error> {
        input.expect_format(Some(Format::Parquet))?;
        let source = input.source;
        let file: Box<dyn FileReader> = match input.file {
            Some(file) => Box::new(guarded(&source, || SerializedFileReader::new(file))?),
            // The index is at the end, so a stream must be held whole.
            None => {
                let mut all = Vec::new();
                input
                    .reader
                    .read_to_end(&mut all)
                    .map_err(|cause| Error::io(&source, cause))?;
                Box::new(guarded(&source, || {
                    SerializedFileReader::new(bytes::Bytes::from(all))
                })?)
            }
        };
        let leaves = file.metadata().file_metadata().schema_descr().columns();
        let mut columns: Vec<_> = (leaves.iter().enumerate())
            .map(|(leaf, about)| Column {
                name: about
                    .path()
                    .parts()
                    .first()
                    .map_or("", |name| name.trim())
                    .nfc()
                    .collect(),
                leaf,
                meaning: Meaning::of(about),
                reader: None,
                batch: Batch::default(),
            })
            .collect();
        // A record has a leaf for each of its parts.
        columns.dedup_by(|a, b| a.name == b.name && matches!(a.meaning, Meaning::Foreign(_)));
        // pandas stores its index last, and writes it first in a CSV file.
        columns.sort_by_key(|column| !is_row_index(&column.name));
        if !(1..=MAX_COLUMNS).contains(&columns.len()) {
            let problem = format!(
                "there are {} columns, outside 1 to {MAX_COLUMNS}",
                columns.len()
            );
            return Err(Error::file(source, problem));
        }
        Ok(Self {
            source,
            file,
            columns,
            next_group: 0,
            rows_left: 0,
        })
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.columns
            .iter()
            .map(|column| column.name.clone())
            .collect()
    }

    /// What the cells of `column` are, if they are not read.
    pub(crate) fn foreign(&self, column: usize) -> Option<&'static str> {
        match self.columns[column].meaning {
            Meaning::Foreign(what) => Some(what),
            _ => None,
        }
    }

    /// Decodes the next rows, and gives their number unless none were left.
    pub(crate) fn next_batch(&mut self) -> Result<Option<usize>, Error> {
        guarded(&self.source.clone(), || {
            while self.rows_left == 0 {
                if self.next_group == self.file.num_row_groups() {
                    return Ok(None);
                }
                self.start_group()?;
            }
            let rows = self.rows_left.min(BATCH_CELLS.div_ceil(self.columns.len()));
            self.rows_left -= rows;
            for column in &mut self.columns {
                if let Some(reader) = &mut column.reader {
                    column.batch = Batch::read(reader, column.meaning, rows)?;
                }
            }
            Ok(Some(rows))
        })
    }

    fn start_group(&mut self) -> Result<(), ParquetError> {
        let group = self.file.get_row_group(self.next_group)?;
        self.next_group += 1;
        self.rows_left = group.metadata().num_rows().try_into()?;
        let is_read = |column: &&mut Column| !matches!(column.meaning, Meaning::Foreign(_));
        for column in self.columns.iter_mut().filter(is_read) {
            use Compression::{GZIP, SNAPPY, UNCOMPRESSED, ZSTD};

            let codec = group.metadata().column(column.leaf).compression();
            if !matches!(codec, UNCOMPRESSED | SNAPPY | GZIP(_) | ZSTD(_)) {
                let problem = format!(
                    "the compression {codec} is not read; save the file with snappy, gzip or zstd"
                );
                return Err(ParquetError::NYI(problem));
            }
            column.reader = Some(group.get_column_reader(column.leaf)?);
        }
        // Only a column that is decoded bears out the number of rows that the file claims.
        if self.columns.iter().all(|column| column.reader.is_none()) {
            return Err(ParquetError::NYI(
                "no column holds numbers, dates or text".into(),
            ));
        }
        Ok(())
    }

    /// Shows `each` the cells of `column` in the batch, unless they are not read.
    #[inline]
    pub(crate) fn visit(
        &self,
        column: usize,
        each: impl FnMut(usize, Datum<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Column { batch, meaning, .. } = &self.columns[column];
        batch.visit(*meaning, each)
    }
}
