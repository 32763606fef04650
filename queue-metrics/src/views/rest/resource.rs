use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::model::{MEMORY_MB, Resource, VCORES};

/// A resource, as YARN's REST documents spell it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ResourceInfo {
    /// Memory in MB.
    pub memory: i64,
    /// Virtual cores.
    pub v_cores: i64,
    resource_informations: Informations,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Informations {
    resource_information: Vec<ResourceInformation>,
}

/// The amount of one resource type in a [`ResourceInfo`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ResourceInformation {
    attributes: Attributes,
    maximum_allocation: i64,
    minimum_allocation: i64,
    /// The type, such as `memory-mb`. `%` and what XML cannot hold are written as `%` and four hex digits.
    pub name: String,
    resource_type: String,
    /// `Mi` for memory, else empty.
    pub units: String,
    /// The amount.
    pub value: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Attributes {}

impl ResourceInfo {
    pub(crate) fn new(resource: &Resource, types: &Resource) -> Self {
        let names = [MEMORY_MB, VCORES].into_iter().chain(types.entries().iter().map(|(name, _)| &**name));
        let information = |name: &str| ResourceInformation {
            attributes: Attributes {},
            maximum_allocation: i64::MAX,
            minimum_allocation: 0,
            name: fit_for_xml(name),
            resource_type: "COUNTABLE".to_owned(),
            units: if name == MEMORY_MB { "Mi" } else { "" }.to_owned(),
            value: resource.get(name),
        };
        let resource_informations = Informations { resource_information: names.map(information).collect() };
        Self { memory: resource.memory_mb(), v_cores: resource.vcores(), resource_informations }
    }

    /// Each type's amount: memory, virtual cores, then the custom types by name.
    pub fn resource_informations(&self) -> &[ResourceInformation] {
        &self.resource_informations.resource_information
    }
}

fn fit_for_xml(name: &str) -> String {
    let mut text = String::with_capacity(name.len());
    for letter in name.chars() {
        if letter.is_control() || matches!(letter, '%' | '\u{2028}' | '\u{fffe}' | '\u{ffff}') {
            _ = write!(text, "%{:04X}", u32::from(letter));
        } else {
            text.push(letter);
        }
    }
    text
}
