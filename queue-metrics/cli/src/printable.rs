//! Names, made safe for a terminal.

/// A name must not be able to steer the terminal, or to pass for another.
pub(crate) fn printable(text: &str) -> String {
    let spell = |letter: char| {
        if letter.is_control() || is_invisible(letter) {
            letter.escape_default().to_string()
        } else {
            letter.to_string()
        }
    };
    text.chars().map(spell).collect()
}

/// What breaks a line, turns its direction or takes no room. The two joiners are left out, since words need them.
fn is_invisible(letter: char) -> bool {
    matches!(
        letter,
        '\u{ad}'
            | '\u{61c}'
            | '\u{200b}'
            | '\u{200e}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}'
            | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e007f}'
    )
}
