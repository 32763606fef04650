/// The state of a node manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NodeState {
    /// It takes containers.
    Active,
    /// It finishes its containers and takes no more.
    Decommissioning,
    /// It has been taken out of service.
    Decommissioned,
    /// It has stopped reporting.
    Lost,
    /// It reports that it is unwell.
    Unhealthy,
    /// It has restarted and is out of step.
    Rebooted,
    /// It has shut down in good order.
    Shutdown,
}

impl NodeState {
    pub(crate) const ALL: [Self; 7] = [
        Self::Active,
        Self::Decommissioning,
        Self::Decommissioned,
        Self::Lost,
        Self::Unhealthy,
        Self::Rebooted,
        Self::Shutdown,
    ];

    /// The gauge of `ClusterMetrics` that counts the nodes in this state.
    pub(crate) fn metric_name(self) -> &'static str {
        match self {
            Self::Active => "NumActiveNMs",
            Self::Decommissioning => "NumDecommissioningNMs",
            Self::Decommissioned => "NumDecommissionedNMs",
            Self::Lost => "NumLostNMs",
            Self::Unhealthy => "NumUnhealthyNMs",
            Self::Rebooted => "NumRebootedNMs",
            Self::Shutdown => "NumShutdownNMs",
        }
    }
}
