//! The bean that says where a resource manager is, and whether it leads.

use std::sync::Arc;

use metrics2::{MetricsSystem, SourceName};
use parking_lot::Mutex;

/// A resource manager's role among those of one cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HaState {
    /// It schedules.
    #[default]
    Active,
    /// It waits to take over.
    Standby,
}

/// Hadoop's bean `RMInfo`, with `State`, `HostAndPort` and `SecurityEnabled`. A cheap clone.
///
/// The bean stays when this is dropped. `SecurityEnabled` stands for Kerberos, and is always false.
///
/// ```
/// use queue_metrics::{HaState, RMInfo};
///
/// let system = metrics2::MetricsSystem::new("ResourceManager");
/// let info = RMInfo::register(&system, "rm1:8032");
/// info.set_state(HaState::Standby);
/// ```
#[derive(Clone, Debug)]
pub struct RMInfo {
    state: Arc<Mutex<HaState>>,
}

impl RMInfo {
    /// Registers the bean of an active resource manager, in place of any earlier one.
    pub fn register(system: &MetricsSystem, host_and_port: impl Into<String>) -> Self {
        let (info, host_and_port) = (Self { state: Arc::default() }, host_and_port.into());
        let state = Arc::clone(&info.state);
        let name = SourceName::new("").with("service", system.prefix()).with("name", "RMInfo");
        // `SourceName` quotes whatever a bean's name may not hold, so this one is never refused.
        _ = system.set_bean(&name.as_str().replacen(',', "Hadoop:", 1), move |bean| {
            let state = match *state.lock() {
                HaState::Active => "active",
                HaState::Standby => "standby",
            };
            bean.text("State", state).text("HostAndPort", &host_and_port).flag("SecurityEnabled", false);
        });
        info
    }

    /// The attribute `State`.
    pub fn state(&self) -> HaState {
        *self.state.lock()
    }

    /// Sets the attribute `State`.
    pub fn set_state(&self, state: HaState) {
        *self.state.lock() = state;
    }
}
