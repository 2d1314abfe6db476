//! The flags that say how a file was written, and which of them settles a doubt about it.

use formats::{Choice, Conventions, Decimal, Format, HashLines, TableOptions};

use crate::parsers::choice;

/// The flags of every command that reads a file.
#[derive(clap::Args)]
pub(crate) struct InputArgs {
    /// The file's format [default: by its first bytes or its extension]
    #[arg(long)]
    #[arg(value_parser = choice(&[("csv", Format::Csv), ("parquet", Format::Parquet), ("npy", Format::Npy), ("libsvm", Format::Libsvm)]))]
    pub(crate) format: Option<Format>,
    /// The text's encoding, such as windows-1252 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "LABEL")]
    pub(crate) encoding: Option<String>,
    /// The texts that mean a missing cell; '' for none but the empty one [default: NA, NaN, null, ?, . and the like]
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    missing: Option<Vec<String>>,
    /// The decimal mark; the other separates thousands [default: judged from the file]
    #[arg(long, value_parser = choice(&[("point", Decimal::Point), ("comma", Decimal::Comma)]))]
    decimal: Option<Decimal>,
    /// What lines are that start with # and have the fields of a row [default: an error]
    #[arg(long, value_parser = choice(&[("comments", HashLines::Comments), ("rows", HashLines::Rows)]))]
    hash_lines: Option<HashLines>,
}

impl InputArgs {
    pub(crate) fn conventions(&self) -> Conventions {
        Conventions {
            missing: self.missing.clone(),
            decimal: self.decimal,
            likely_decimal: None,
            hash_lines: self.hash_lines,
        }
    }
}

/// The flags of a command that reads a table.
#[derive(clap::Args)]
pub(crate) struct FileArgs {
    /// The first row is data; columns are V1, V2, ...
    #[arg(long)]
    no_header: bool,
    #[command(flatten)]
    input: InputArgs,
}

impl FileArgs {
    pub(crate) fn options(&self) -> TableOptions {
        TableOptions {
            format: self.input.format,
            no_header: self.no_header,
            encoding: self.input.encoding.clone(),
            conventions: self.input.conventions(),
        }
    }

    /// These flags in the place of those that an `earlier` table was read with. The format, the header
    /// and the encoding describe one file, so they are replaced together.
    pub(crate) fn over(&self, earlier: &TableOptions) -> TableOptions {
        let given = self.options();
        let (new, old) = (given.conventions.clone(), earlier.conventions.clone());
        let describes_file = given.format.is_some() || given.no_header || given.encoding.is_some();
        TableOptions {
            conventions: Conventions {
                missing: new.missing.or(old.missing),
                decimal: new.decimal.or(old.decimal),
                likely_decimal: None,
                hash_lines: new.hash_lines.or(old.hash_lines),
            },
            ..if describes_file {
                given
            } else {
                earlier.clone()
            }
        }
    }
}

/// How to make `choice` on the command line.
pub(crate) fn way_to_settle(choice: Choice) -> &'static str {
    match choice {
        Choice::Encoding => {
            "save it as UTF-8, or name its encoding with --encoding (windows-1252, euc-kr, utf-16le, ...)"
        }
        Choice::Decimal => "say which mark is decimal with --decimal point or --decimal comma",
        Choice::HashLines => {
            "pass --hash-lines rows to read such lines, or --hash-lines comments to skip them"
        }
        Choice::Missing => {
            "list the marks of a missing cell in --missing, or pass --missing '' if there are none"
        }
        Choice::NoHeader => "if it is a row, pass --no-header",
        Choice::Header => "pass --header or --no-header",
        Choice::HeaderOrLetters => {
            "pass --header or --no-header, or --letters if each letter is a state"
        }
        Choice::Libsvm => "fit it with --format libsvm",
        Choice::Csv => "for a table, pass --format csv",
        Choice::Axes => {
            "give the order of the first two axes with --axes chain,draw or --axes draw,chain"
        }
        Choice::AsParameters => "if these are draws of a parameter, pass --as-parameters",
        Choice::Weights => "name the weights with --weights NAME, or pass --unweighted",
        Choice::NoRowIndex => "if it holds the sources, pass --weights V3 or --unweighted",
        Choice::GraphForm => "pass --input matrix or --input edges",
        Choice::NoTotals => "if they are a state, pass --no-totals",
        Choice::Sequences => "for observed states, pass --input sequence",
        Choice::Panel => {
            "for one observation a row, pass --input panel --id NAME --at NAME --state NAME (with --no-header, the names are V1, V2, ...)"
        }
        Choice::Force => "to replace it, pass --force",
    }
}
