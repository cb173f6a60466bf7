//! Keeps others' text as text in XML, HTML and Markdown.

/// Character references serve XML and Markdown alike. XML has none for control characters.
pub fn escape(text: &str, also: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            _ if "&<>\"".contains(letter) || also.contains(letter) => {
                escaped.push_str(&format!("&#{};", u32::from(letter)))
            }
            '\n' | '\t' => escaped.push(letter),
            _ if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}
