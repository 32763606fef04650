//! The documents of YARN's REST API.

mod cluster;
mod resource;
mod user;

use serde::Serialize;

pub use self::cluster::ClusterMetricsInfo;
pub use self::resource::{ResourceInfo, ResourceInformation};
pub use self::user::UserMetricsInfo;
use crate::figures::Figures;
use crate::model::ROOT;
use crate::report::{QueueReport, Report};

/// The queue `root`. Without one, every top queue.
fn top_queues(report: &Report) -> Vec<&QueueReport> {
    let tops = || report.live_queues().filter(|queue| queue.parent == Some(0));
    tops().find(|top| &**top.info.path() == ROOT).map_or_else(|| tops().collect(), |root| vec![root])
}

fn sum<'a>(parts: impl IntoIterator<Item = &'a Figures>) -> Figures {
    let mut sum = Figures::default();
    for part in parts {
        sum.add_rolling(part);
    }
    sum
}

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
