//! Finds an option in code, else in the configuration, else in the environment, and remembers where.

use percent_encoding::percent_decode_str;

use crate::config::{ConfigError, SinkConfig};

/// For all headers together, and for all attributes.
const MAX_LIST_BYTES: usize = 16 << 10;

pub(super) type Pairs = Vec<(String, String)>;

pub(super) struct OptionSources<'a> {
    pub(super) config: Option<&'a SinkConfig>,
    pub(super) environment: &'a dyn Fn(&str) -> Option<String>,
}

pub(super) struct OptionValue<'a, T> {
    pub(super) value: T,
    pub(super) origin: OptionOrigin<'a>,
}

pub(super) enum OptionOrigin<'a> {
    Code(&'static str),
    Config(&'a SinkConfig, &'static str),
    Variable(String),
}

impl<'a> OptionSources<'a> {
    pub(super) fn with_environment(config: Option<&'a SinkConfig>) -> Self {
        Self { config, environment: &|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()) }
    }

    /// `own` is what the code has set.
    pub(super) fn find<T: From<String>>(
        &self,
        option: &'static str,
        own: Option<T>,
    ) -> Option<OptionValue<'a, T>> {
        if let Some(value) = own {
            return Some(OptionValue { value, origin: OptionOrigin::Code(option) });
        }
        let OptionValue { value, origin } =
            self.configured(option).or_else(|| self.exporter_variable(option))?;
        Some(OptionValue { value: value.into(), origin })
    }

    pub(super) fn configured(&self, option: &'static str) -> Option<OptionValue<'a, String>> {
        let config = self.config?;
        Some(OptionValue {
            value: config.get(option)?.to_owned(),
            origin: OptionOrigin::Config(config, option),
        })
    }

    /// The variable for metrics, else the one for every signal.
    pub(super) fn exporter_variable(&self, option: &str) -> Option<OptionValue<'a, String>> {
        self.exporter_variables(option).next()
    }

    pub(super) fn exporter_variables(&self, option: &str) -> impl Iterator<Item = OptionValue<'a, String>> {
        let ending = option.to_ascii_uppercase().replace('.', "_");
        let variable = move |signal| self.variable(&format!("OTEL_EXPORTER_OTLP_{signal}{ending}"));
        ["METRICS_", ""].into_iter().filter_map(variable)
    }

    /// The option in the configuration, else the first of `variables` that can be read.
    pub(super) fn read<T>(
        &self,
        option: &'static str,
        variables: impl IntoIterator<Item = OptionValue<'a, String>>,
        read: impl Fn(OptionValue<'a, String>) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        match self.configured(option) {
            Some(given) => read(given).map(Some),
            None => Ok(first_readable(variables, read)),
        }
    }

    /// An empty variable counts as not set.
    pub(super) fn variable(&self, name: &str) -> Option<OptionValue<'a, String>> {
        let value = (self.environment)(name)?.trim().to_owned();
        (!value.is_empty()).then(|| OptionValue { value, origin: OptionOrigin::Variable(name.to_owned()) })
    }

    /// The pairs that the code has set, else those of the configuration.
    pub(super) fn pairs(
        &self,
        option: &'static str,
        own: Pairs,
    ) -> Result<Option<OptionValue<'a, Pairs>>, ConfigError> {
        match self.config {
            _ if !own.is_empty() => within_limit(own, OptionOrigin::Code(option)).map(Some),
            Some(config) if config.get(option).is_some() => decoded(
                config.get_list(option).iter().map(String::as_str),
                OptionOrigin::Config(config, option),
            )
            .map(Some),
            _ => Ok(None),
        }
    }
}

impl<'a> OptionValue<'a, String> {
    /// The choice that has this word, in any letter case.
    pub(super) fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T, ConfigError> {
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&self.value));
        found.map(|&(_, choice)| choice).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
            self.origin.invalid(format!("expected {}, found {:?}", words.join(" or "), self.value))
        })
    }

    /// Reads `name=value,name=value`.
    pub(super) fn into_pairs(self) -> Result<OptionValue<'a, Pairs>, ConfigError> {
        decoded(self.value.split(','), self.origin)
    }
}

impl OptionOrigin<'_> {
    pub(super) fn invalid(&self, cause: impl Into<String>) -> ConfigError {
        match self {
            Self::Code(option) => ConfigError::new(cause).for_key(option),
            Self::Config(config, option) => config.invalid(option, cause),
            Self::Variable(name) => ConfigError::new(cause).for_key(name),
        }
    }
}

/// As OpenTelemetry asks, a variable that cannot be read gets a warning and counts as not set.
pub(super) fn first_readable<'a, T>(
    variables: impl IntoIterator<Item = OptionValue<'a, String>>,
    read: impl Fn(OptionValue<'a, String>) -> Result<T, ConfigError>,
) -> Option<T> {
    variables
        .into_iter()
        .find_map(|given| read(given).inspect_err(|error| log::warn!("{error}, so it is ignored")).ok())
}

/// An item may be a secret, so an error gives only its number.
fn decoded<'a, 'i>(
    items: impl Iterator<Item = &'i str>,
    origin: OptionOrigin<'a>,
) -> Result<OptionValue<'a, Pairs>, ConfigError> {
    let decode = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into_owned());
    let pair = |item: &str| {
        let (name, value) = item.split_once('=')?;
        decode(name).filter(|name| !name.is_empty()).zip(decode(value))
    };
    let mut pairs = Vec::new();
    for (number, item) in (1..).zip(items).filter(|(_, item)| !item.trim().is_empty()) {
        pairs.push(pair(item).ok_or_else(|| origin.invalid(format!("item {number} is not name=value")))?);
    }
    within_limit(pairs, origin)
}

fn within_limit(pairs: Pairs, origin: OptionOrigin<'_>) -> Result<OptionValue<'_, Pairs>, ConfigError> {
    if pairs.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_LIST_BYTES {
        return Err(origin.invalid(format!("more than {} KiB", MAX_LIST_BYTES >> 10)));
    }
    Ok(OptionValue { value: pairs, origin })
}
