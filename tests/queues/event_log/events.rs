//! Events that a program builds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use metrics2::{ManualClock, jmx};
use queue_metrics::events::{
    AppCall, AppStatus, AppUpdate, ClusterResourceKind, ContainerStatus, ContainerUpdate, ContainersCall,
    Event, LatencyKind, LogErrorKind, NodeUpdate, Op, RatioKind, ResourceKind, Text,
};
use queue_metrics::{Containers, FinalState, Latency, Locality, NodeState, Resource};

use super::{LOG, replayed, start};

struct Random(Rng);

impl Random {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.0.bool().then(|| make(self))
    }

    fn text(&mut self) -> Text<'static> {
        self.pick(&["", "a", "17", "root.é", "a \"b\"\\", "line\nbreak\u{0}", " TRUE ", "null", "😀"]).into()
    }

    fn amount(&mut self) -> i64 {
        self.pick(&[0, 1, 1000, 1500, 3 << 20, (1 << 53) + 1, i64::MAX])
    }

    fn resource(&mut self) -> Resource {
        let built_in = Resource::exact(self.amount(), self.amount());
        ["gpu", "a\"b"]
            .into_iter()
            .take(self.0.usize(..3))
            .fold(built_in, |all, name| all.with(name, self.amount()))
    }

    fn span(&mut self) -> Duration {
        Duration::new(self.0.u64(..5_000_000_000), self.pick(&[0, 1, 500_000_000, 999_999_999]))
    }

    fn time(&mut self) -> SystemTime {
        UNIX_EPOCH + self.span()
    }

    fn node_state(&mut self) -> NodeState {
        use NodeState::*;
        self.pick(&[Active, Decommissioning, Decommissioned, Lost, Unhealthy, Rebooted, Shutdown])
    }

    fn end(&mut self) -> FinalState {
        self.pick(&[FinalState::Completed, FinalState::Failed, FinalState::Killed])
    }

    fn locality(&mut self) -> Locality {
        self.pick(&[Locality::Node, Locality::Rack, Locality::OffSwitch])
    }

    fn node(&mut self) -> NodeUpdate<'static> {
        let mut node = NodeUpdate::new(self.text());
        (node.state, node.resource) = (self.maybe(Self::node_state), self.maybe(Self::resource));
        (node.partition, node.rack) = (self.maybe(Self::text), self.maybe(Self::text));
        (node.report, node.utilized) = (self.maybe(Self::text), self.maybe(Self::resource));
        node
    }

    fn app(&mut self) -> AppUpdate<'static> {
        use AppStatus::*;
        let (mut app, states) =
            (AppUpdate::new(self.text()), [New, Pending, Running, Ended(self.end()), Detached]);
        for text in [
            &mut app.queue,
            &mut app.user,
            &mut app.name,
            &mut app.app_type,
            &mut app.diagnostics,
            &mut app.url,
            &mut app.billed_partition,
        ] {
            *text = self.maybe(Self::text);
        }
        (app.state, app.unmanaged) = (self.maybe(|it| it.pick(&states)), self.maybe(|it| it.0.bool()));
        app.tags = self.maybe(|it| (0..it.0.usize(..3)).map(|_| it.text().into()).collect());
        (app.priority, app.progress) = (self.maybe(|it| it.0.i32(..)), self.maybe(|it| it.0.f32()));
        app.eligible = self.maybe(Self::time);
        (app.since, app.started) = (self.maybe(Self::time), self.maybe(Self::time));
        app
    }

    fn container(&mut self) -> ContainerUpdate<'static> {
        use ContainerStatus::*;
        let mut it = ContainerUpdate::new(self.text());
        it.state = self.maybe(|it| it.pick(&[Pending, Reserved, Running, Finished, Preempted]));
        (it.app, it.node, it.partition) =
            (self.maybe(Self::text), self.maybe(Self::text), self.maybe(Self::text));
        (it.resource, it.count) = (self.maybe(Self::resource), self.maybe(|it| it.amount() as u64));
        (it.preempted, it.billed_partition) = (self.maybe(|it| it.amount() as u64), self.maybe(Self::text));
        (it.locality, it.since) = (self.maybe(Self::locality), self.maybe(Self::time));
        it
    }

    fn op(&mut self) -> Op<'static> {
        let (queue, user, partition, resource) = (self.text(), self.text(), self.text(), self.resource());
        let app =
            AppCall { queue: self.text(), user: self.text(), id: self.text(), unmanaged: self.0.bool() };
        let containers = self.pick(&[Containers::each, Containers::total])(self.0.u64(..4), self.resource());
        let mut call =
            ContainersCall { queue: self.text(), partition: self.text(), user: self.text(), containers };
        let (pending, none) = (self.maybe(|it| it.0.bool()), Text::default());
        match self.0.usize(..38) {
            0 => self.node().into(),
            1 => self.app().into(),
            2 => self.container().into(),
            3 => Op::BeginRestate,
            4 => Op::EndRestate,
            5 => Op::AddQueue { queue },
            6 => Op::RemoveQueue { queue },
            7 => Op::SubmitApp(app),
            8 => Op::RejectApp(app),
            9 => Op::SubmitAppAttempt(app),
            10 => Op::RunAppAttempt(app),
            11 => Op::FinishAppAttempt { app, pending },
            12 => Op::MoveApp { app, pending, to: queue },
            13 => Op::FinishApp { app, state: self.end() },
            14 => Op::ActivateApp { queue, user },
            15 => Op::DeactivateApp { queue, user },
            16 => Op::IncrActiveUsers { queue },
            17 => Op::DecrActiveUsers { queue },
            18 => Op::IncrPendingResources(call),
            19 => Op::DecrPendingResources(call),
            20 => Op::ReleaseResources(call),
            21 => Op::AllocateResources(call),
            22 => {
                call.containers = call.containers.leave_pending().with_locality(self.locality());
                Op::AllocateResources(call)
            }
            23 => Op::ReserveResource { queue, partition, user, resource },
            24 => Op::UnreserveResource { queue, partition, user, resource },
            25 => {
                let resource = Resource::default() - resource;
                Op::SetAvailableResources { queue, partition, user: self.maybe(Self::text), resource }
            }
            26 => Op::PreemptContainer { queue, resource, ran_for: self.span() },
            27 => Op::AddFirstAllocationDelay { queue, delay: self.span() },
            28 => {
                let kind = self.pick(&[ResourceKind::Guaranteed, ResourceKind::Max]);
                Op::SetResource { queue, kind, partition, user: None, resource }
            }
            29 => {
                use ResourceKind::*;
                let kinds = [
                    Preempting,
                    FairShare,
                    SteadyFairShare,
                    MinShare,
                    MaxShare,
                    MaxAmShare,
                    AmResourceUsage,
                    AmLimit,
                    AmUsed,
                ];
                Op::SetResource {
                    queue,
                    kind: self.pick(&kinds),
                    partition: none,
                    user: self.maybe(Self::text),
                    resource,
                }
            }
            30 => Op::SetLimit { queue, partition, resource },
            31 => {
                use RatioKind::*;
                let kinds = [
                    UsedCapacity,
                    AbsoluteUsedCapacity,
                    GuaranteedCapacity,
                    GuaranteedAbsoluteCapacity,
                    MaxCapacity,
                    MaxAbsoluteCapacity,
                ];
                Op::SetRatio {
                    queue,
                    kind: self.pick(&kinds),
                    value: self.0.f32() * self.pick(&[1.0, -1e30, 1e-30]),
                }
            }
            32 => Op::SetMaxApps { queue, value: self.amount() },
            33 => Op::SetSchedulingPolicy { queue, policy: user },
            34 => Op::MoveNode { from: self.maybe(Self::node_state), to: self.maybe(Self::node_state) },
            35 => {
                let kind = self.pick(&[ClusterResourceKind::Capability, ClusterResourceKind::Utilized]);
                Op::SetClusterResource { kind, resource }
            }
            36 => {
                use {Latency::*, LatencyKind::*};
                let parts = [
                    Scheduling,
                    SchedulingCycle,
                    TryNode,
                    TryNodeEvaluation,
                    TryPreemption,
                    SortApps,
                    SortQueues,
                ];
                let kinds = [AmLaunch, AmRegister, AmContainerAllocation, Scheduler(self.pick(&parts))];
                Op::AddLatency { kind: self.pick(&kinds), time: self.span() }
            }
            _ => Op::Snapshot { label: self.maybe(Self::text) },
        }
    }
}

#[test]
fn an_event_prints_as_one_line_that_reads_back_as_that_event() {
    let mut random = Random(Rng::with_seed(1));
    for _ in 0..5000 {
        let event = Event { at: random.maybe(Random::time), op: random.op() };
        let line = event.to_string();
        let read = Event::parse(&line).unwrap_or_else(|error| panic!("{line}: {error}"));
        // The lines are compared too, since to `==` a type at 0 is the same as none.
        assert_eq!((&read, read.to_string()), (&event, line.clone()));
        assert!(!line.contains('\n'));
    }
}

#[test]
fn a_time_at_the_end_of_the_calendar_or_past_it_reads_back() {
    let year_10_000 = UNIX_EPOCH + Duration::from_secs(253_402_300_800);
    let [second, microsecond] = [Duration::from_secs(1), Duration::from_micros(1)];
    let reads_back = [year_10_000 - second, year_10_000, year_10_000 + microsecond].map(|time| {
        let event = Event::new(Op::BeginRestate).at(time);
        Event::parse(&event.to_string()).is_ok_and(|read| read == event)
    });
    assert_eq!(reads_back, [true; 3]);
}

#[test]
fn applying_a_logs_events_is_the_same_as_reading_it() {
    let (system, mut replay) = start(ManualClock::new());
    for line in LOG.lines() {
        replay.apply(&Event::parse(line).unwrap()).unwrap();
    }
    assert_eq!(jmx::encode(&system.snapshot()), replayed(LOG.as_bytes()).0);
}

#[test]
fn a_programs_event_is_held_to_the_same_bounds_as_a_line() {
    let app = || AppUpdate::new("a").state(AppStatus::Running).queue("root.a").user("ann");
    let allocation = |count, size| {
        let containers = Containers::each(count, size);
        Op::AllocateResources(ContainersCall {
            queue: "root".into(),
            partition: "".into(),
            user: "ann".into(),
            containers,
        })
    };
    for (op, cause) in [
        (app().user("u".repeat(1025)).into(), "`user`: longer than 1024 bytes"),
        (app().queue("root..a").into(), "has an empty name"),
        (app().progress(1.5).into(), "from 0 to 1"),
        (app().tags(vec![String::new(); 101]).into(), "more than 100 tags"),
        (app().since(UNIX_EPOCH - Duration::from_secs(1)).into(), "since 1970"),
        (NodeUpdate::new("").into(), "expected an id"),
        (allocation(2, Resource::exact(i64::MAX, 0)), "times 2 containers overflows"),
        (allocation(1, Resource::new(0, -1)), "0 or more"),
        (allocation(u64::MAX, Resource::default()), "overflows 64 bits"),
        (allocation(1, Resource::default().with_exact_name("cores", 1)), "write `vcores`"),
        (allocation(1, Resource::default().with_exact_name("fpga ", 1)), "starts or ends with a space"),
        (Op::SetRatio { queue: "root".into(), kind: RatioKind::MaxCapacity, value: f32::NAN }, "32-bit"),
    ] {
        let (system, mut replay) = start(ManualClock::new());
        let error = replay.apply(&Event { at: None, op }).unwrap_err();
        assert!(
            error.kind() == LogErrorKind::Malformed && error.to_string().contains(cause),
            "{cause}: {error}"
        );
        assert_eq!(jmx::encode(&system.snapshot()), replayed(&b""[..]).0);
    }
}

#[test]
fn a_step_says_at_which_byte_the_next_line_starts() {
    let line = "{\"op\":\"add_queue\",\"queue\":\"é\"}";
    let log = format!("\u{feff}{line}\r\n\n\0\0\0{line}\nbad\n{{\"op\":{line}\n");
    let ends: Vec<_> = start(ManualClock::new())
        .1
        .read(log.as_bytes())
        .map(|step| step.map_or_else(|error| error.position(), |step| step.position()))
        .map(|position| (position.line, position.offset))
        .collect();
    assert_eq!(ends, [(1, 36), (3, 72), (4, 76), (5, 82), (5, 114)]);
    assert_eq!(log.len(), 114);
}
