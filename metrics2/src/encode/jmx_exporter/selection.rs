//! Which beans are exported.

use crate::config::ConfigError;
use crate::encode::jmx::BeanPattern;
use crate::snapshot::Wanted;

const MAX_PATTERNS: usize = 512;

/// Patterns of object names, each known to be sound.
#[derive(Debug, Default)]
pub(super) struct ObjectNames {
    /// `None` for all.
    included: Option<Vec<String>>,
    excluded: Vec<String>,
}

impl ObjectNames {
    pub(super) fn new(
        included: Option<Vec<String>>,
        excluded: Option<Vec<String>>,
    ) -> Result<Self, ConfigError> {
        for (key, patterns) in [("includeObjectNames", &included), ("excludeObjectNames", &excluded)] {
            let patterns = patterns.as_deref().unwrap_or_default();
            if patterns.len() > MAX_PATTERNS {
                return Err(ConfigError::new(format!("more than {MAX_PATTERNS} names")).for_key(key));
            }
            if let Some(text) = patterns.iter().find(|text| BeanPattern::parse(text, "").is_none()) {
                let cause = format!("{text:?} is not an object name such as `Hadoop:service=*,*`");
                return Err(ConfigError::new(cause).for_key(key));
            }
        }
        Ok(Self { included, excluded: excluded.unwrap_or_default() })
    }

    pub(super) fn of_service(&self, prefix: &str) -> Selection {
        let parse =
            |texts: &Vec<String>| texts.iter().filter_map(|text| BeanPattern::parse(text, prefix)).collect();
        Selection { included: self.included.as_ref().map(parse), excluded: parse(&self.excluded) }
    }
}

/// The same patterns, for the sources of one system.
pub(super) struct Selection {
    included: Option<Vec<BeanPattern>>,
    excluded: Vec<BeanPattern>,
}

impl Selection {
    pub(super) fn wants_bean(&self, name: &str) -> bool {
        self.selects(|pattern| pattern.matches(name))
    }

    fn selects(&self, matches: impl Fn(&BeanPattern) -> bool) -> bool {
        self.includes(&matches) && !self.excluded.iter().any(matches)
    }

    fn includes(&self, matches: impl Fn(&BeanPattern) -> bool) -> bool {
        self.included.as_ref().is_none_or(|patterns| patterns.iter().any(matches))
    }
}

impl Wanted for Selection {
    fn wants_source(&self, name: &str) -> bool {
        self.selects(|pattern| pattern.wants_source(name))
    }

    fn wants_key(&self, key: &str, value: Option<&str>) -> bool {
        self.includes(|pattern| pattern.wants_key(key, value))
    }
}
