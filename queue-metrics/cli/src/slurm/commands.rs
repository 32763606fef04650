//! Runs Slurm's own commands, which only read. No shell is involved.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::accounts::{Accounts, Association, AssociationReader};
use super::nodes::Nodes;
use super::table::{self, Headers, Item, Row};
use super::values::Time;

const MAX_OUTPUT_BYTES: u64 = 1 << 30;

/// The states in which a record of `sacct` has ended.
const ENDS: &str = "--state=BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,RV,TO";

const JOB_FIELDS: &str = "--format=JobID,Account,User,Partition,State,Submit,Eligible,Start,End,ElapsedRaw,Suspended,ReqTRES,AllocTRES,JobName";
const QUEUE_FIELDS: &str = "JobArrayID Account UserName Partition State SubmitTime EligibleTime StartTime EndTime TimeUsed tres-alloc Name";
const NODE_FIELDS: &str = "NodeList StateComplete CPUsState Memory AllocMem Gres GresUsed Reason";

/// The values of `PrivateData` that hide something which is needed.
const HIDING: [&str; 5] = ["jobs", "nodes", "partitions", "accounts", "users"];

/// What is asked of a cluster at a poll.
pub(crate) trait Cluster {
    /// What `squeue` prints.
    fn queue(&self) -> Result<Vec<u8>>;

    /// What `sacct` prints of the records that have ended in a period.
    fn ended_jobs(&self, from: Time, to: Time) -> Result<Vec<u8>>;

    fn nodes(&self) -> Result<Nodes>;

    /// It fails if a part of the cluster has come to be hidden.
    fn accounts(&self) -> Result<Accounts>;
}

pub(crate) struct Commands {
    /// No user can guess it, so no job's name can pass for a row.
    delimiter: String,
    timeout: Duration,
    cluster: String,
    /// `AccountingStorageTRES`.
    tracked: Vec<String>,
    has_gpus: bool,
}

impl Commands {
    /// Finds the cluster's name, and makes sure that all of it can be seen.
    pub(crate) fn connect(timeout: Duration) -> Result<Self> {
        let noise = RandomState::new().hash_one(());
        let letter = |position: u64| char::from(b"~^!@&*;="[(noise >> (3 * position) & 7) as usize]);
        let delimiter = ['|'].into_iter().chain((0..12).map(letter)).collect();
        let mut commands =
            Self { delimiter, timeout, cluster: String::new(), tracked: Vec::new(), has_gpus: false };
        let mut config = commands.visible_config()?;
        commands.cluster = config.remove("ClusterName").context("scontrol show config names no cluster")?;
        let tracked = config.remove("AccountingStorageTRES").unwrap_or_default();
        commands.tracked = tracked.split(',').map(str::to_ascii_lowercase).collect();
        commands.has_gpus = config.get("GresTypes").is_some_and(|types| types.contains("gpu"));
        Ok(commands)
    }

    pub(crate) fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The controller's settings, unless those or the database's hide a part of the cluster from this user.
    fn visible_config(&self) -> Result<HashMap<String, String>> {
        let (controller, database) = (self.settings("scontrol")?, self.settings("sacctmgr")?);
        let private = controller.iter().chain(&database).filter(|(key, _)| key == "PrivateData");
        let hidden =
            private.flat_map(|(_, list)| list.split(',')).find(|it| HIDING.contains(&&*it.to_lowercase()));
        if let Some(hidden) = hidden {
            let user = String::from_utf8_lossy(&self.run("id", &["-un"])?).trim().to_owned();
            let is_slurms =
                controller.iter().any(|(key, it)| key == "SlurmUser" && it.split('(').next() == Some(&user));
            let level = self.run(
                "sacctmgr",
                &["--noheader", "--parsable2", "show", "user", &format!("name={user}"), "format=AdminLevel"],
            )?;
            ensure!(
                user == "root" || is_slurms || level.starts_with(b"Operator") || level.starts_with(b"Admin"),
                "Slurm's PrivateData hides other users' {hidden} from {user}, so the figures would be only a part of \
                 the cluster's; allow it with: sacctmgr modify user {user} set AdminLevel=Operator"
            );
        }
        Ok(controller.into_iter().collect())
    }

    fn settings(&self, program: &str) -> Result<Vec<(String, String)>> {
        let text = String::from_utf8_lossy(&self.run(program, &["show", "config"])?).into_owned();
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        Ok(pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
    }

    /// Every record that was eligible or running in a period.
    pub(super) fn jobs(&self, from: Time, to: Time) -> Result<Vec<u8>> {
        self.sacct(from, to, &[])
    }

    fn sacct(&self, from: Time, to: Time, more: &[&str]) -> Result<Vec<u8>> {
        let own = [
            format!("--starttime={from}"),
            format!("--endtime={to}"),
            format!("--delimiter={}", self.delimiter),
        ];
        let always = [
            "--allusers",
            "--allocations",
            "--duplicates",
            "--parsable2",
            "--noconvert",
            "--local",
            JOB_FIELDS,
        ];
        self.run("sacct", &[&always[..], &own.each_ref().map(String::as_str), more].concat())
    }

    fn associations(&self, more: &[&str], mut take: impl FnMut(Association)) -> Result<()> {
        let cluster = format!("cluster={}", self.cluster);
        let always = [
            "--parsable2",
            "show",
            "assoc",
            &cluster,
            "format=Account,User,Partition,ParentName,Share,GrpTRES,GrpJobs",
        ];
        let (text, mut reader) =
            (self.run("sacctmgr", &[&always[..], more].concat())?, AssociationReader::default());
        rows("sacctmgr", &text, |row| reader.read(row).map(&mut take))
    }

    /// If the site does not charge for GPUs that it has.
    pub(crate) fn warning(&self) -> Option<&'static str> {
        (self.has_gpus && !self.tracked.iter().any(|name| name.starts_with("gres/gpu"))).then_some(
            "warning: Slurm keeps no account of GPUs, so the figures have none; add gres/gpu to AccountingStorageTRES",
        )
    }

    fn format(&self, fields: &str) -> String {
        format!("--Format={}:", fields.replace(' ', &format!(":{},", self.delimiter)))
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut command = Command::new(program);
        // Some of these would filter the rows without a word.
        let is_option =
            |name: &str| ["SQUEUE_", "SINFO_", "SACCT_", "SACCTMGR_"].iter().any(|it| name.starts_with(it));
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_option(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.args(arguments).envs([("TZ", "UTC"), ("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0")]);
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {program}, which must be on the PATH"))?;
        let deadline = Instant::now() + self.timeout;
        let pipes = [child.stdout.take().map(drain), child.stderr.take().map(drain)];
        let [output, errors] =
            pipes.map(|pipe| pipe?.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
        let (Some(output), Some(errors)) = (output, errors) else {
            _ = child.kill();
            child.wait()?;
            bail!("{program} has not answered in {}", humantime::format_duration(self.timeout));
        };
        let (status, output) = (child.wait()?, output?);
        ensure!((output.len() as u64) < MAX_OUTPUT_BYTES, "{program} has printed more than 1 GiB");
        let errors = String::from_utf8_lossy(&errors?).into_owned();
        let last = errors.lines().last().unwrap_or_default().chars().take(300).collect::<String>();
        ensure!(status.success(), "{program} has failed, with {status}: {}", last.escape_debug());
        Ok(output)
    }
}

impl Cluster for Commands {
    fn queue(&self) -> Result<Vec<u8>> {
        self.run("squeue", &["--all", "--states=all", "--noconvert", "--local", &self.format(QUEUE_FIELDS)])
    }

    fn ended_jobs(&self, from: Time, to: Time) -> Result<Vec<u8>> {
        self.sacct(from, to, &[ENDS])
    }

    fn nodes(&self) -> Result<Nodes> {
        let text =
            self.run("sinfo", &["--all", "--Node", "--noconvert", "--local", &self.format(NODE_FIELDS)])?;
        let (mut nodes, is_tracked) =
            (Nodes::default(), |name: &str| self.tracked.iter().any(|it| it == name));
        rows("sinfo", &text, |row| nodes.add(row, &is_tracked))?;
        Ok(nodes)
    }

    fn accounts(&self) -> Result<Accounts> {
        self.visible_config()?;
        let mut accounts = Accounts::default();
        self.associations(&[], |row| _ = accounts.add(row))?;
        self.associations(&["withdeleted"], |row| accounts.add_deleted(row))?;
        Ok(accounts)
    }
}

/// Reads on a thread, so that the caller can give up.
fn drain(pipe: impl Read + Send + 'static) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        _ = sender.send(pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).map(|_| bytes));
    });
    receiver
}

fn rows(program: &str, text: &[u8], mut take: impl FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
    let visit = |line, item: Item<'_>| match item {
        Item::Header(_) => Ok(()),
        Item::Row(row) => row.and_then(|row| take(&row)).with_context(|| format!("line {line}")),
    };
    table::read(text, Headers::One, visit).with_context(|| format!("cannot read what {program} has printed"))
}
