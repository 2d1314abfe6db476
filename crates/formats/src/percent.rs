//! Users' names in a form that no spreadsheet or CSV reader takes for anything but text.

/// Percent-encodes whatever would make `name` a formula or number in a spreadsheet, break a
/// header, or mean an index, a statistic or a dimension to a reader of draws. The empty name becomes `%`.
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
