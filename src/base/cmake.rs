//! Quotes text as one argument of a CMake command.

/// CMake expands no variable and no escape sequence of `text` in the result.
pub fn quoted(text: &str) -> String {
    let escape = |letter| match letter {
        '\\' | '"' | '$' | '@' => format!("\\{letter}"),
        '\n' => r"\n".to_owned(),
        '\r' => r"\r".to_owned(),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
