mod capacity;
mod fair;
mod worked_cases;

use crate::model::Resource;

fn mb_and_cores(resource: &Resource) -> (i64, i64) {
    (resource.memory_mb(), resource.vcores())
}
