//! Escapes text for XML, HTML and Markdown.

/// Escapes the special characters of XML and those in `also` as character references, which Markdown accepts too.
/// XML does not allow control characters even as references, so they become spaces.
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
