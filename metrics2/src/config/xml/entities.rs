//! The entities that a `DOCTYPE` declares. quick-xml hands that over as text.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Entities(HashMap<String, Entity>);

enum Entity {
    Internal(String),
    External,
}

const QUOTES: [char; 2] = ['"', '\''];

impl Entities {
    pub(super) fn declared_in(doctype: &str) -> Self {
        let mut entities = HashMap::new();
        let mut rest = doctype;
        while let Some(start) = rest.find(['<', '"', '\'']) {
            rest = &rest[start..];
            if let Some((name, entity)) = declaration(rest) {
                // In XML the first declaration binds.
                entities.entry(name.to_owned()).or_insert(entity);
            }
            rest = after_token(rest);
        }
        Self(entities)
    }

    /// The text that `&name;` stands for. It may hold markup and further references.
    pub(super) fn replacement(&self, name: &str) -> Result<&str, String> {
        match self.0.get(name) {
            Some(Entity::Internal(text)) => Ok(text),
            Some(Entity::External) => {
                Err(format!("`&{name};` is an external entity; use an include instead"))
            }
            None => Err(format!("the entity `&{name};` is not declared; for `&` itself write `&amp;`")),
        }
    }
}

/// The `<!ENTITY name "text">` at the start of `text`, if there is one.
fn declaration(text: &str) -> Option<(&str, Entity)> {
    let after_keyword = text.strip_prefix("<!ENTITY")?.trim_start();
    let (name, definition) =
        after_keyword.split_at(after_keyword.find(|it: char| it.is_whitespace() || it == '<')?);
    let definition = definition.trim_start();
    match definition.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => Some((name, Entity::Internal(definition[1..].split_once(quote)?.0.to_owned()))),
        None => Some((name, Entity::External)),
    }
}

/// Skips a comment, an instruction or a quoted text, in which nothing is declared, or else one `<`.
fn after_token(text: &str) -> &str {
    let pairs = [("<!--", "-->"), ("<?", "?>"), ("\"", "\""), ("'", "'")];
    match pairs.into_iter().find_map(|(open, close)| Some((text.strip_prefix(open)?, close))) {
        Some((inside, close)) => inside.split_once(close).map_or("", |(_, after)| after),
        None => &text[1..],
    }
}
