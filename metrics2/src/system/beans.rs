//! A system's beans that are not sources.

use super::MetricsSystem;
use crate::encode::jmx::Attributes;
use crate::error::Error;

impl MetricsSystem {
    /// Sets a bean that is not a source, in place of any earlier one of this name. `fill` is called at each read.
    ///
    /// Such a bean may have any domain, and attributes that are texts or flags. The routes `/jmx` and `/jmx/metrics`
    /// show it. It is in no [snapshot](Self::snapshot), so it reaches neither a sink nor `/prom`.
    ///
    /// ```
    /// let system = metrics2::MetricsSystem::new("NameNode");
    /// system.set_bean("Hadoop:service=NameNode,name=NameNodeStatus", |bean| {
    ///     bean.text("State", "active").flag("SecurityEnabled", false).number("SlowPeers", 0);
    /// })?;
    /// # Ok::<(), metrics2::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `name` is not a JMX object name, or has a wildcard.
    pub fn set_bean(
        &self,
        name: &str,
        fill: impl Fn(&mut Attributes) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        if !crate::encode::jmx::PlainBeans::allows(name) {
            return Err(Error::InvalidBeanName(name.to_owned()));
        }
        self.0.beans.insert(name, fill);
        Ok(())
    }

    /// Registers the beans in which Hadoop's monitors look for the process and its machine.
    ///
    /// They are `java.lang:type=Runtime`, `java.lang:type=OperatingSystem` and, unless a source has that name,
    /// `JvmMetrics` with only its `tag.Hostname`. None has a figure of heaps or garbage collection.
    #[cfg(feature = "platform-beans")]
    pub fn register_platform_beans(&self) {
        use crate::encode::jmx::{object_name, platform};

        self.0.beans.insert("java.lang:type=Runtime", platform::runtime());
        self.0.beans.insert("java.lang:type=OperatingSystem", platform::operating_system());
        if self.source("JvmMetrics").is_none() {
            let system = std::sync::Arc::downgrade(&self.0);
            self.0.beans.insert(&object_name::bean_name(self.prefix(), "JvmMetrics"), move |bean| {
                if let Some(system) = system.upgrade() {
                    bean.text("tag.Hostname", &system.hostname.lock());
                }
            });
        }
    }

    #[cfg(feature = "http")]
    pub(crate) fn plain_beans(&self) -> &crate::encode::jmx::PlainBeans {
        &self.0.beans
    }
}
