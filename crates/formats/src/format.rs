//! Telling a file's format from its name and its first bytes.

use serde::{Deserialize, Serialize};

/// How a table is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Text separated by commas, semicolons, tabs, bars or spaces.
    Csv,
    /// A NumPy array.
    Npy,
    /// Rows of `label feature:value ...`. The columns are `label` and `V1`, `V2`, ... by number.
    Libsvm,
    /// Apache Parquet. Reading it needs the feature `parquet`.
    Parquet,
}

impl Format {
    /// The format that a file's name implies: `.npy` is NumPy, `.parquet` and `.pq` are Parquet,
    /// `.libsvm`, `.svm` and `.svmlight` are LIBSVM, and all else is delimited text.
    pub fn from_name(name: &str) -> Self {
        match extension(name).as_str() {
            "npy" => Self::Npy,
            "parquet" | "pq" => Self::Parquet,
            "libsvm" | "svm" | "svmlight" => Self::Libsvm,
            _ => Self::Csv,
        }
    }

    /// The format that a file declares in its first bytes.
    pub(crate) fn from_opening(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Self::Npy),
            // The byte after the mark keeps a column called PAR1 from passing for it.
            [b'P', b'A', b'R', b'1', 0x15, ..] => Some(Self::Parquet),
            _ => None,
        }
    }
}

/// The end of a file's name in lower case, before any `.gz`.
pub(crate) fn extension(name: &str) -> String {
    let name = name.to_lowercase();
    let parts = name.trim_end_matches(".gz").rsplit_once('.');
    parts.map_or("", |(_, end)| end).into()
}

const AS_TABLE: &str = "save the table as CSV or Parquet";
const UNPACK: &str = "unpack it, or compress it with gzip";
const ZIP: &[u8] = b"PK\x03\x04";
const HDF5: &[u8] = b"\x89HDF\r\n";
const AS_DRAWS: &str = "save the table as CSV; for ArviZ's draws, use to_dataframe().to_csv()";

/// Binary formats: their first bytes, an extension if that is needed too, what they are, and the
/// way out. The first row that fits counts.
#[rustfmt::skip]
const BINARY: &[(&[u8], Option<&str>, &str, &str)] = &[
    (ZIP, Some("xlsx"), "an Excel workbook (xlsx)", AS_TABLE),
    (ZIP, Some("ods"), "an OpenDocument spreadsheet", AS_TABLE),
    (ZIP, Some("npz"), "a NumPy archive (npz)", "save one array with numpy.save"),
    (ZIP, None, "a zip archive, as xlsx and npz files are too", "unpack it, or save the table as CSV"),
    (b"\xd0\xcf\x11\xe0", None, "an Excel workbook (xls)", AS_TABLE),
    (b"<stata_dta>", None, "a Stata file", AS_TABLE),
    (b"$FL2", None, "an SPSS file", AS_TABLE),
    (b"$FL3", None, "an SPSS file", AS_TABLE),
    (b"HEADER RECORD*******", None, "a SAS transport file", AS_TABLE),
    (b"CDF\x01", None, "a NetCDF file", AS_DRAWS),
    (b"CDF\x02", None, "a NetCDF file", AS_DRAWS),
    (b"CDF\x05", None, "a NetCDF file", AS_DRAWS),
    (HDF5, None, "a NetCDF or HDF5 file", AS_DRAWS),
    (b"ARROW1\0", None, "an Arrow (Feather) file", AS_TABLE),
    (b"RDX2\n", None, "an R data file", AS_TABLE),
    (b"RDX3\n", None, "an R data file", AS_TABLE),
    (b"X\n\0\0\0", None, "an R data file", AS_TABLE),
    (b"MATLAB 5.0", None, "a MATLAB file", AS_TABLE),
    (b"MATLAB 7.3", None, "a MATLAB file", AS_TABLE),
    (b"SQLite format 3\0", None, "an SQLite database", AS_TABLE),
    (b"\x80\x04\x95", None, "a Python pickle", AS_TABLE),
    (b"\x80\x05\x95", None, "a Python pickle", AS_TABLE),
    (b"%PDF-", None, "a PDF document", AS_TABLE),
    (b"BZh91AY", None, "compressed with bzip2", UNPACK),
    (b"\xfd7zXZ\0", None, "compressed with xz", UNPACK),
    (b"\x28\xb5\x2f\xfd", None, "compressed with zstd", UNPACK),
    (b"7z\xbc\xaf", None, "a 7z archive", UNPACK),
    (b"\x93NUMPY", None, "a NumPy array", "leave its format to be found from the file"),
    (b"PAR1\x15", None, "a Parquet file", "leave its format to be found from the file"),
    // Older Stata files open with only a version number, and SAS files with zeros.
    (b"", Some("dta"), "a Stata file", AS_TABLE),
    (b"\0", Some("sas7bdat"), "a SAS file", AS_TABLE),
];

/// The refusal of a file that is in a known binary format.
pub(crate) fn binary_refusal(name: &str, opening: &[u8]) -> Option<String> {
    let end = extension(name);
    let fits = |mark: &[u8], wanted: Option<&str>| {
        opening.starts_with(mark)
            && wanted.is_none_or(|wanted| wanted == end)
            && (!mark.is_empty() || opening.contains(&0))
    };
    let (_, _, what, way_out) = BINARY.iter().find(|row| fits(row.0, row.1))?;
    Some(format!("this is {what}; {way_out}"))
}
