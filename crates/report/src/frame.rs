//! The page around a report.

/// `text` as it may stand in an element or a quoted attribute.
pub(super) fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(&diagnostics::printable(text)).into_owned()
}

/// A whole page. `title` is text and `body` is HTML.
pub(super) fn document(title: &str, body: &str) -> String {
    let (title, style) = (escape(title), include_str!("style.css"));
    format!(
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>
{body}
</body></html>
"#
    )
}

/// Labelled values, all of them text.
pub(super) fn facts(facts: &[(String, String)]) -> String {
    let items: String = (facts.iter())
        .map(|(name, value)| {
            format!(
                "<div><dt>{}</dt><dd>{}</dd></div>",
                escape(name),
                escape(value)
            )
        })
        .collect();
    format!("<dl>{items}</dl>\n")
}

/// The HTML `content` under the text `caption`.
pub(super) fn figure(caption: &str, content: &str) -> String {
    format!(
        "<figure><figcaption>{}</figcaption>{content}</figure>\n",
        escape(caption)
    )
}

/// A list of texts. One of several lines keeps its layout.
pub(super) fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    let items: String = items
        .into_iter()
        .map(|item| match item.contains('\n') {
            true => format!(
                "<li><pre>{}</pre></li>",
                Vec::from_iter(item.lines().map(escape)).join("\n")
            ),
            false => format!("<li>{}</li>", escape(item)),
        })
        .collect();
    format!("<ul>{items}</ul>")
}
