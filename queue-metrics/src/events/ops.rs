//! Turns each op into its call. The call is made only once the whole line has been read, so a bad line does nothing.

use super::amounts::{containers, resource};
use super::fields::{self, Fields, excerpt, flag, name, one_of};
use super::{Cause, Published, Replay};
use crate::{
    App, ClusterMetrics, Containers, FinalState, Locality, NodeState, Partition, QueueMetrics, Resource,
};

const MAX_PARTITIONS: usize = 1000;

/// For the message about an unknown one.
const OPS: &str = "add_queue remove_queue submit_app submit_app_attempt run_app_attempt finish_app_attempt finish_app \
    reject_app move_app activate_app deactivate_app incr_active_users decr_active_users set_available_resources \
    incr_pending_resources decr_pending_resources allocate_resources release_resources reserve_resource \
    unreserve_resource preempt_container add_first_allocation_delay set_resource set_ratio set_scheduling_policy \
    set_max_apps move_node set_cluster_resource snapshot";

const FINAL_STATES: [(&str, FinalState); 3] =
    [("completed", FinalState::Completed), ("failed", FinalState::Failed), ("killed", FinalState::Killed)];

const LOCALITIES: [(&str, Locality); 3] =
    [("node", Locality::Node), ("rack", Locality::Rack), ("off_switch", Locality::OffSwitch)];

const NODE_STATES: [(&str, NodeState); 7] = [
    ("active", NodeState::Active),
    ("decommissioning", NodeState::Decommissioning),
    ("decommissioned", NodeState::Decommissioned),
    ("lost", NodeState::Lost),
    ("unhealthy", NodeState::Unhealthy),
    ("rebooted", NodeState::Rebooted),
    ("shutdown", NodeState::Shutdown),
];

type ClusterSetter = fn(&ClusterMetrics, &Resource);

const CLUSTER_RESOURCES: [(&str, ClusterSetter); 2] =
    [("capability", ClusterMetrics::set_capability), ("utilized", ClusterMetrics::set_utilized)];

pub(super) type Call = Box<dyn FnOnce(&mut Replay) -> Result<Option<Published>, Cause>>;

impl Replay {
    pub(super) fn read_call(&self, op: &str, fields: &mut Fields<'_>) -> Result<Call, Cause> {
        match op {
            "add_queue" => on_queue(fields, |_| {}),
            "remove_queue" => remove_queue(fields),
            "submit_app" => on_app(fields, QueueMetrics::submit_app),
            "submit_app_attempt" => on_app(fields, QueueMetrics::submit_app_attempt),
            "run_app_attempt" => {
                let app = named_app(fields)?;
                on_queue(fields, move |queue| queue.run_app_attempt(&app))
            }
            "finish_app_attempt" => {
                let (path, app) = self.attempt(fields)?;
                Ok(at_path(path, move |queue| queue.finish_app_attempt(&app)))
            }
            "finish_app" => {
                let state = fields.required("state", one_of(&FINAL_STATES))?;
                on_app(fields, move |queue, app| queue.finish_app(app, state))
            }
            "reject_app" => on_app(fields, QueueMetrics::reject_app),
            "move_app" => {
                let ((from, app), to) = (self.attempt(fields)?, fields.required("to", fields::path)?);
                Ok(fallible(move |replay| replay.tree.queue(&from)?.move_app(&app, &replay.tree.queue(&to)?)))
            }
            "activate_app" => on_user(fields, QueueMetrics::activate_app),
            "deactivate_app" => on_user(fields, QueueMetrics::deactivate_app),
            "incr_active_users" => on_queue(fields, QueueMetrics::incr_active_users),
            "decr_active_users" => on_queue(fields, QueueMetrics::decr_active_users),
            "set_available_resources" => self.set_available(fields),
            "incr_pending_resources" => {
                self.on_containers(fields, |at, user, it| at.incr_pending_resources(user, &it))
            }
            "decr_pending_resources" => {
                self.on_containers(fields, |at, user, it| at.decr_pending_resources(user, &it))
            }
            "allocate_resources" => self.allocate(fields),
            "release_resources" => self.on_containers(fields, |at, user, it| at.release_resources(user, &it)),
            "reserve_resource" => {
                self.on_reservation(fields, |at, user, size| at.reserve_resource(user, size))
            }
            "unreserve_resource" => {
                self.on_reservation(fields, |at, user, size| at.unreserve_resource(user, size))
            }
            "preempt_container" => {
                let (size, ran_for) = (self.resource(fields)?, fields.required("seconds", fields::seconds)?);
                on_queue(fields, move |queue| queue.preempt_container(&size, ran_for))
            }
            "add_first_allocation_delay" => {
                let delay = fields.required("millis", fields::millis)?;
                on_queue(fields, move |queue| queue.add_app_attempt_first_container_allocation_delay(delay))
            }
            "set_resource" => self.set_resource(fields),
            "set_ratio" => self.set_ratio(fields),
            "set_scheduling_policy" => self.set_scheduling_policy(fields),
            "set_max_apps" => {
                let max_apps = fields.required("value", fields::whole)?;
                on_queue(fields, move |queue| queue.set_max_apps(max_apps))
            }
            "move_node" => move_node(fields),
            "set_cluster_resource" => {
                let (set, amount) =
                    (fields.required("kind", one_of(&CLUSTER_RESOURCES))?, self.resource(fields)?);
                Ok(on_cluster(move |cluster| set(cluster, &amount)))
            }
            "snapshot" => {
                let label = fields.optional("label", fields::text)?;
                Ok(Box::new(|replay| Ok(Some(Published { snapshot: replay.system.publish_now(), label }))))
            }
            _ => {
                let shown = excerpt(op);
                let nearest =
                    OPS.split_whitespace().min_by_key(|known| strsim::damerau_levenshtein(known, &shown));
                Err(format!("unknown op `{shown}`; the nearest is `{}`", nearest.unwrap_or_default()))
            }
        }
    }

    pub(super) fn resource(&self, fields: &mut Fields<'_>) -> Result<Resource, Cause> {
        fields.required("resource", resource(&self.types))
    }

    /// The queue and app of an attempt that is under way, checked against the `pending` field.
    fn attempt(&self, fields: &mut Fields<'_>) -> Result<(String, App), Cause> {
        let (path, app) = (fields.required("queue", fields::path)?, named_app(fields)?);
        let is_running = || self.tree.get(&path).is_some_and(|queue| queue.is_running(&app));
        match fields.optional("pending", flag)? {
            Some(pending) if pending == is_running() => {
                let state = if pending { "running" } else { "not running" };
                Err(format!(
                    "`pending` is {pending}, but the app `{}` is {state} in that queue",
                    excerpt(app.id())
                ))
            }
            _ => Ok((path, app)),
        }
    }

    fn set_available(&self, fields: &mut Fields<'_>) -> Result<Call, Cause> {
        let (available, user) = (self.resource(fields)?, fields.optional("user", name)?);
        self.on_partition(fields, move |partition| match user {
            Some(user) => partition.set_available_resources_to_user(&user, &available),
            None => partition.set_available_resources(&available),
        })
    }

    fn allocate(&self, fields: &mut Fields<'_>) -> Result<Call, Cause> {
        let lowers_pending = fields.optional("decr_pending", flag)?.unwrap_or(true);
        let locality = fields.optional("locality", one_of(&LOCALITIES))?;
        self.on_containers(fields, move |partition, user, containers| {
            partition.allocate_resources(user, &Containers { lowers_pending, locality, ..containers });
        })
    }

    fn on_containers(
        &self,
        fields: &mut Fields<'_>,
        call: impl FnOnce(Partition<'_>, &str, Containers) + 'static,
    ) -> Result<Call, Cause> {
        let (user, containers) = (fields.required("user", name)?, containers(fields, &self.types)?);
        self.on_partition(fields, move |partition| call(partition, &user, containers))
    }

    fn on_reservation(
        &self,
        fields: &mut Fields<'_>,
        call: fn(Partition<'_>, &str, &Resource),
    ) -> Result<Call, Cause> {
        let (user, size) = (fields.required("user", name)?, self.resource(fields)?);
        self.on_partition(fields, move |partition| call(partition, &user, &size))
    }

    fn on_partition(
        &self,
        fields: &mut Fields<'_>,
        call: impl FnOnce(Partition<'_>) + 'static,
    ) -> Result<Call, Cause> {
        let path = fields.required("queue", fields::path)?;
        let label = fields.optional("partition", name)?.unwrap_or_default();
        let is_new = !label.is_empty() && !self.partitions.contains(&label);
        if is_new && self.partitions.len() == MAX_PARTITIONS {
            return Err(format!("a log may name at most {MAX_PARTITIONS} partitions"));
        }
        Ok(fallible(move |replay| {
            call(replay.tree.queue(&path)?.partition(&label));
            replay.partitions.extend(is_new.then_some(label));
            Ok(())
        }))
    }
}

fn remove_queue(fields: &mut Fields<'_>) -> Result<Call, Cause> {
    let path = fields.required("queue", fields::path)?;
    Ok(fallible(move |replay| replay.tree.remove_queue(&path).map(|()| _ = replay.am_used.remove(&path))))
}

fn move_node(fields: &mut Fields<'_>) -> Result<Call, Cause> {
    match (fields.optional("from", one_of(&NODE_STATES))?, fields.optional("to", one_of(&NODE_STATES))?) {
        (Some(from), Some(to)) => Ok(on_cluster(move |cluster| cluster.move_node(from, to))),
        (Some(from), None) => Ok(on_cluster(move |cluster| cluster.remove_node(from))),
        (None, Some(to)) => Ok(on_cluster(move |cluster| cluster.add_node(to))),
        (None, None) => Err("`from` or `to` is missing".to_owned()),
    }
}

fn named_app(fields: &mut Fields<'_>) -> Result<App, Cause> {
    let id = fields.required("app", name)?;
    app(id, fields)
}

fn app(id: String, fields: &mut Fields<'_>) -> Result<App, Cause> {
    let app = App::new(id, fields.required("user", name)?);
    Ok(if fields.optional("unmanaged", flag)? == Some(true) { app.unmanaged() } else { app })
}

/// For the ops that accept an app's id and do not need it.
fn on_app(fields: &mut Fields<'_>, call: impl FnOnce(&QueueMetrics, &App) + 'static) -> Result<Call, Cause> {
    let app = app(fields.optional("app", name)?.unwrap_or_default(), fields)?;
    on_queue(fields, move |queue| call(queue, &app))
}

fn on_user(fields: &mut Fields<'_>, call: fn(&QueueMetrics, &str)) -> Result<Call, Cause> {
    let user = fields.required("user", name)?;
    on_queue(fields, move |queue| call(queue, &user))
}

pub(super) fn on_queue(
    fields: &mut Fields<'_>,
    call: impl FnOnce(&QueueMetrics) + 'static,
) -> Result<Call, Cause> {
    Ok(at_path(fields.required("queue", fields::path)?, call))
}

fn at_path(path: String, call: impl FnOnce(&QueueMetrics) + 'static) -> Call {
    fallible(move |replay| replay.tree.queue(&path).map(|queue| call(&queue)))
}

fn on_cluster(call: impl FnOnce(&ClusterMetrics) + 'static) -> Call {
    fallible(move |replay| {
        call(replay.tree.cluster());
        Ok(())
    })
}

pub(super) fn fallible(call: impl FnOnce(&mut Replay) -> Result<(), crate::Error> + 'static) -> Call {
    Box::new(|replay| call(replay).map(|()| None).map_err(|error| error.to_string()))
}
