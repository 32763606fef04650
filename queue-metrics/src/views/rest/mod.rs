//! The documents of YARN's REST API.

mod cluster;
mod resource;
mod user;

use serde::Serialize;

pub use self::cluster::ClusterMetricsInfo;
pub use self::resource::{ResourceInfo, ResourceInformation};
pub use self::user::UserMetricsInfo;

const INFALLIBLE: &str = "the documents hold only numbers, booleans and text under fixed names";

fn json(root: &str, document: &impl Serialize) -> String {
    format!("{{\"{root}\":{}}}", serde_json::to_string(document).expect(INFALLIBLE))
}

pub(crate) const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;

fn xml(root: &str, document: &impl Serialize) -> String {
    [XML_DECLARATION, &xml_element(root, document)].concat()
}

pub(crate) fn xml_element(name: &str, content: &impl Serialize) -> String {
    // JAXB closes an empty text element apart, though not an empty map.
    quick_xml::se::to_string_with_root(name, content)
        .expect(INFALLIBLE)
        .replace("<units/>", "<units></units>")
}
