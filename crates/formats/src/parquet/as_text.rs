//! A Parquet file as CSV text, for the readers that work on labels and not on a matrix.

use std::io::{self, Cursor, Read, Write};

use super::column::Datum;
use super::file::Parquet;
use crate::error::Error;
use crate::input::Input;

struct Transcoder {
    file: Parquet,
    width: usize,
    ready: Cursor<Vec<u8>>,
}

/// The file as CSV with a header, which is written as it is read.
pub(crate) fn as_text(input: Input<'_>) -> Result<Input<'static>, Error> {
    let source = input.source.clone();
    let file = Parquet::open(input)?;
    let names = file.names();
    let mut header = Vec::new();
    for (column, name) in names.iter().enumerate() {
        append(&mut header, column, Datum::Text(name.as_bytes()));
    }
    let text = Transcoder {
        file,
        width: names.len(),
        ready: Cursor::new([b"sep=,\n", &header[..], b"\n"].concat()),
    };
    Input::new(&source, text, None)
}

fn append(line: &mut Vec<u8>, column: usize, datum: Datum<'_>) {
    line.extend((column > 0).then_some(b','));
    match datum {
        Datum::Missing => line.extend(b"\"\""),
        // Writing to memory cannot fail.
        Datum::Number(number) => drop(write!(line, "{number}")),
        Datum::Text(text) => {
            line.push(b'"');
            for &byte in text {
                line.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
            }
            line.push(b'"');
        }
    }
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.ready.read(buffer)?;
        if count > 0 || buffer.is_empty() {
            return Ok(count);
        }
        let Some(rows) = self.file.next_batch().map_err(io::Error::other)? else {
            return Ok(0);
        };
        let mut lines = vec![Vec::new(); rows];
        for column in 0..self.width {
            if self.file.foreign(column).is_some() {
                for line in &mut lines {
                    append(line, column, Datum::Missing);
                }
            }
            // Appending cannot fail.
            let _ = self.file.visit(column, |row, datum| {
                append(&mut lines[row], column, datum);
                Ok(())
            });
        }
        lines.push(Vec::new());
        self.ready = Cursor::new(lines.join(&b'\n'));
        self.ready.read(buffer)
    }
}
