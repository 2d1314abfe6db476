//! Stan CSV: one chain a file, under a header of comments.

use std::io::{self, BufWriter, Write};

use mc_core::Draws;
use serde::{Deserialize, Serialize};

/// What the comments of a Stan CSV file say about the run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunHeader {
    /// The sampler that ran.
    pub sampler: String,
    /// The seed of the run.
    pub seed: u64,
    /// The steps of warm-up, which are not in the file.
    pub warmup: u64,
    /// The steps from one draw to the next.
    pub thin: u64,
}

/// Writes chain number `chain`, counted from 0: the sampler's statistics, then the parameters
/// under their [`encode_name`]. Numbers have the fewest digits that read back to the same bits.
///
/// # Errors
/// If there is no such chain, or `writer` fails.
pub fn write_stan_csv(
    writer: impl Write,
    draws: &Draws,
    chain: usize,
    header: &RunHeader,
) -> io::Result<()> {
    let (Some(statistics), Some(parameters)) = (
        draws.statistics().chains().get(chain),
        draws.chains().get(chain),
    ) else {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!(
                "there is no chain of index {chain} among {}",
                draws.chains().len()
            ),
        ));
    };
    let mut out = BufWriter::with_capacity(1 << 16, writer);
    writeln!(out, "# ergodic_version = {}", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "# method = sample")?;
    writeln!(out, "# algorithm = {}", encode_name(&header.sampler))?;
    writeln!(
        out,
        "# num_samples = {}",
        (parameters.nrows() as u64).saturating_mul(header.thin.max(1))
    )?;
    writeln!(out, "# num_warmup = {}", header.warmup)?;
    writeln!(out, "# save_warmup = 0")?;
    writeln!(out, "# thin = {}", header.thin.max(1))?;
    if let Some(depth) = draws.facts.max_tree_depth {
        writeln!(out, "# max_depth = {depth}")?;
    }
    writeln!(out, "# id = {}", chain + 1)?;
    writeln!(out, "# seed = {}", header.seed)?;

    let statistic_names = draws
        .statistics()
        .names()
        .iter()
        .map(|name| encode_name(name.strip_suffix("__").unwrap_or(name)) + "__");
    let names: Vec<_> = statistic_names
        .chain(draws.names().iter().map(|name| encode_name(name)))
        .collect();
    writeln!(out, "{}", names.join(","))?;
    write_rows(out, statistics, parameters, 0)
}

/// Writes a chain's draws from the `first` on.
pub(crate) fn write_rows(
    mut out: BufWriter<impl Write>,
    statistics: &ndarray::Array2<f64>,
    parameters: &ndarray::Array2<f64>,
    first: usize,
) -> io::Result<()> {
    for (statistics, parameters) in statistics
        .rows()
        .into_iter()
        .zip(parameters.rows())
        .skip(first)
    {
        for (column, &value) in statistics.iter().chain(parameters).enumerate() {
            if column > 0 {
                out.write_all(b",")?;
            }
            if value.is_nan() {
                out.write_all(b"nan")?;
            } else if value == 0.0 || (1e-5..1e16).contains(&value.abs()) {
                write!(out, "{value}")?;
            } else {
                write!(out, "{value:e}")?;
            }
        }
        out.write_all(b"\n")?;
    }
    out.flush()
}

/// Percent-encodes whatever would make `name` a formula or number in a spreadsheet, break a
/// header, or mean an index, a statistic or a dimension to ArviZ. The empty name becomes `%`.
///
/// ```
/// assert_eq!(formats::encode_name("region[north east]"), "region[north east]");
/// assert_eq!(formats::encode_name("=Sepal.Width"), "%3DSepal%2EWidth");
/// assert_eq!(formats::decode_name("%3DSepal%2EWidth"), "=Sepal.Width");
/// ```
pub fn encode_name(name: &str) -> String {
    let readable = encode(name, false);
    // The reader normalises text, which must not change a name.
    if unicode_normalization::is_nfc(&readable) {
        readable
    } else {
        encode(name, true)
    }
}

fn encode(name: &str, ascii_only: bool) -> String {
    if name.is_empty() {
        return "%".into();
    }
    let reserved = ["chain", "draw", "true", "false", "nan", "inf", "infinity"]
        .iter()
        .any(|word| name.eq_ignore_ascii_case(word));
    let mut encoded = String::new();
    for (at, character) in name.char_indices() {
        let end = at + character.len_utf8();
        let escape = character.is_control()
            || (ascii_only && !character.is_ascii())
            || "%,;\".=".contains(character)
            || (at == 0 && (reserved || !(character.is_alphabetic() || character == '_')))
            || (end == name.len() && (character.is_whitespace() || name.ends_with("__")));
        if escape {
            encoded.extend(name[at..end].bytes().map(|byte| format!("%{byte:02X}")));
        } else {
            encoded.push(character);
        }
    }
    encoded
}

/// Undoes [`encode_name`]. A `%` that starts no escape stands for itself.
pub fn decode_name(encoded: &str) -> String {
    if encoded == "%" {
        return String::new();
    }
    let mut pieces = encoded.split('%');
    let mut bytes = pieces.next().unwrap_or("").as_bytes().to_vec();
    for piece in pieces {
        let hex = piece.get(..2).filter(|hex| !hex.starts_with('+'));
        let byte = hex.and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend(piece.bytes().skip(if byte.is_some() { 2 } else { 0 }));
    }
    String::from_utf8(bytes).unwrap_or_else(|_| encoded.into())
}
