//! Readers and writers through the public API.

mod cells;
mod chains;
mod draws;
mod graph;
mod libsvm;
mod mapped;
mod npy;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod samplers;
mod sequences;
mod text;

use std::io::Write;

/// A file with no extension that holds `bytes`.
fn file(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

fn npy_bytes(array: &impl ndarray_npy::WriteNpyExt) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

fn missing(texts: &[&str]) -> formats::Conventions {
    formats::Conventions {
        missing: Some(texts.iter().map(|&text| text.into()).collect()),
        ..Default::default()
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
