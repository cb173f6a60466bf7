//! Draws an error or a warning.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::base::error::Error;

pub enum Severity {
    Error,
    Warning,
}

pub fn render(error: &Error, severity: Severity, colour: bool) -> String {
    let level = match severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let mut group = Group::with_title(level.primary_title(&error.message));
    if let Some(span) = &error.span {
        let content = &span.text.content;
        let range = content.floor_char_boundary(span.range.start)..content.ceil_char_boundary(span.range.end);
        group = group.element(
            Snippet::source(content)
                .path(span.text.origin.as_deref())
                .annotation(AnnotationKind::Primary.span(range)),
        );
    }
    let mut text = if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group]);
    let help = if colour { "\x1b[1;36mhelp\x1b[0m" } else { "help" };
    for line in error.notes.iter().flat_map(|note| note.lines()) {
        // Notes quote the output of builds, which must not control the terminal.
        text.extend([
            "\n  ",
            &line.replace(|letter: char| letter.is_control() && letter != '\t', ""),
        ]);
    }
    for line in &error.helps {
        text.extend(["\n", help, ": ", line]);
    }
    text
}
