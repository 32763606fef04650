use super::resource_getters;
use crate::figures::Settings;
use crate::{QueueMetrics, Resource};

/// Limits, under any scheduler. They belong to this queue alone.
///
/// YuniKorn's series and the status page always show them. Hadoop's sources show those that the scheduler has there.
impl QueueMetrics {
    /// Replaces the guaranteed resources: the fair scheduler's `MinShare`, the capacity scheduler's `Guaranteed`.
    pub fn set_guaranteed_resources(&self, guaranteed: &Resource) {
        self.set(guaranteed, Settings::set_guaranteed);
    }

    /// Replaces the limit: the fair scheduler's `MaxShare`, the capacity scheduler's `MaxCapacity`.
    pub fn set_max_resources(&self, max: &Resource) {
        self.set(max, Settings::set_max);
    }

    /// Replaces the limit on running apps; 0 is none.
    pub fn set_max_apps(&self, max_apps: i64) {
        self.change_settings(|settings| settings.max_apps = max_apps);
    }

    /// The guaranteed resources.
    pub fn guaranteed_resources(&self) -> Resource {
        self.settings().guaranteed.clone().unwrap_or_default()
    }

    /// The limit on resources.
    pub fn max_resources(&self) -> Resource {
        self.settings().max.clone().unwrap_or_default()
    }

    /// The limit on running apps.
    pub fn max_apps(&self) -> i64 {
        self.settings().max_apps
    }

    resource_getters!(guaranteed, guaranteed_resources);
    resource_getters!(max, max_resources);
}
