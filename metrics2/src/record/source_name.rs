use std::fmt;

/// The name of a source, such as `QueueMetrics,q0=root,user=alice`: a kind, then keys with values.
///
/// A value that holds any of `, : = * ? "` or a newline is quoted as in a JMX object name, so that nobody's name
/// can pass for another source's.
///
/// ```
/// use metrics2::SourceName;
///
/// let name = SourceName::new("Rpc").with("user", "a,b");
/// assert_eq!(name.as_str(), r#"Rpc,user="a,b""#);
///
/// let (kind, keys) = SourceName::split(name.as_str()).unwrap();
/// assert_eq!((kind, keys), ("Rpc", vec![("user", "a,b".to_owned())]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceName(String);

impl SourceName {
    /// A name with no keys yet.
    pub fn new(kind: &str) -> Self {
        Self(kind.to_owned())
    }

    /// Adds `,key=value`.
    #[must_use]
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.0.extend([",", key, "="]);
        push_value(&mut self.0, value);
        self
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Takes a name apart into its kind and its keys with their unquoted values. `None` if it is malformed.
    pub fn split(name: &str) -> Option<(&str, Vec<(&str, String)>)> {
        let kind = kind_of(name);
        let mut keys = Vec::new();
        let mut rest = &name[kind.len()..];
        while !rest.is_empty() {
            let (key, after_key) =
                rest.strip_prefix(',')?.split_once('=').filter(|(key, _)| !key.contains(','))?;
            let (value, after_value) = take_value(after_key)?;
            keys.push((key, value));
            rest = after_value;
        }
        Some((kind, keys))
    }
}

/// The part of a source's name before the first comma.
pub(crate) fn kind_of(name: &str) -> &str {
    name.split_once(',').map_or(name, |(kind, _)| kind)
}

/// Appends a value, in quotes if it needs them.
pub(crate) fn push_value(name: &mut String, value: &str) {
    if !value.contains([',', ':', '=', '*', '?', '"', '\n']) {
        return name.push_str(value);
    }
    name.push('"');
    for letter in value.chars() {
        match letter {
            '\n' => name.push_str("\\n"),
            '"' | '*' | '?' | '\\' => name.extend(['\\', letter]),
            _ => name.push(letter),
        }
    }
    name.push('"');
}

/// The value at the start of `text`, and what follows it.
fn take_value(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
        return Some((value.to_owned(), rest));
    };
    let mut value = String::new();
    let mut letters = quoted.chars();
    loop {
        match letters.next()? {
            '"' => return Some((value, letters.as_str())),
            '\\' => value.push(letters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            letter => value.push(letter),
        }
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl AsRef<str> for SourceName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl From<SourceName> for String {
    fn from(name: SourceName) -> Self {
        name.0
    }
}
