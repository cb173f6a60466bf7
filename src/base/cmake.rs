//! Quotes text as one argument of a CMake command.

/// CMake expands no variable and no escape sequence of `text` in the result.
pub fn quoted(text: &str) -> String {
    let mut result = String::with_capacity(text.len() + 2);
    result.push('"');
    for letter in text.chars() {
        match letter {
            '\\' | '"' | '$' | '@' => result.extend(['\\', letter]),
            '\n' => result.push_str(r"\n"),
            '\r' => result.push_str(r"\r"),
            _ => result.push(letter),
        }
    }
    result + "\""
}
