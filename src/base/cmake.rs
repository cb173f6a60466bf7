//! Text as one argument of a CMake command.

/// Nothing in it is expanded.
pub fn quoted(text: &str) -> String {
    let escape = |letter| match letter {
        '\\' | '"' | '$' | '@' => format!("\\{letter}"),
        '\n' => r"\n".to_owned(),
        '\r' => r"\r".to_owned(),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
