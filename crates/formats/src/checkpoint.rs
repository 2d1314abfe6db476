//! The wrapping of a checkpoint: a mark, a version, a length and a checksum before its contents.

use flate2::Crc;

const MARK: &[u8; 8] = b"ERGODIC\n";
const VERSION: u32 = 2;

fn checksum(contents: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(contents);
    crc.sum()
}

/// What goes before `contents`.
pub(crate) fn header(contents: &[u8]) -> Vec<u8> {
    header_of(VERSION, contents)
}

fn header_of(version: u32, contents: &[u8]) -> Vec<u8> {
    [
        &MARK[..],
        &version.to_le_bytes(),
        &(contents.len() as u64).to_le_bytes(),
        &checksum(contents).to_le_bytes(),
    ]
    .concat()
}

/// The version and contents of a whole `file`, or what is wrong with it.
pub(crate) fn contents(file: &[u8]) -> Result<(u32, &[u8]), String> {
    let version = file
        .strip_prefix(MARK)
        .and_then(<[u8]>::first_chunk)
        .map(|bytes| u32::from_le_bytes(*bytes));
    match (version, file.split_at_checked(header(&[]).len())) {
        (Some(version), _) if version > VERSION => Err(format!("the checkpoint has format version {version}, but this program reads up to {VERSION}; use a newer ergodic")),
        (Some(version @ 1..), Some((head, contents))) if head == header_of(version, contents) => Ok((version, contents)),
        _ => Err("the checkpoint is damaged or cut short; restore it, or remove it to resume from the start".into()),
    }
}
