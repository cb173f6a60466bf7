//! A real Slurm on loopback, with a configuration and a munge key of its own.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{PATH, Run, Site, read, run, servers::free_ports, write};

/// The nodes `n1` and `n2` have 2 CPUs and 4 GiB each. The default partition `main` has both, `one` and `two` have one
/// each, `urgent` preempts on `n1`, and `short` allows five minutes.
pub struct Cluster {
    directory: TempDir,
    daemons: Vec<Child>,
}

/// The line that `scontrol` prints for a job.
#[derive(Debug)]
pub struct Job(String);

impl Job {
    #[track_caller]
    pub fn get(&self, key: &str) -> &str {
        let value = self
            .0
            .split(' ')
            .find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
        value.unwrap_or_else(|| panic!("no {key} in {}", self.0))
    }

    pub fn id(&self) -> &str {
        self.get("JobId")
    }

    pub fn state(&self) -> &str {
        self.get("JobState")
    }
}

impl Cluster {
    pub fn start() -> Self {
        Self::start_with("", "")
    }

    /// `settings` are more lines of slurm.conf. The shell commands `on_n2` run in that node's own mount namespace.
    pub fn start_with(settings: &str, on_n2: &str) -> Self {
        let mut cluster = Self {
            directory: tempfile::Builder::new().prefix("slurm").tempdir_in("/tmp").unwrap(),
            daemons: Vec::new(),
        };
        let top = cluster.directory.path().display().to_string();
        fs::set_permissions(&top, Permissions::from_mode(0o755)).unwrap();
        let user = run(Command::new("id").arg("-un")).ok().stdout.trim().to_owned();
        let ports @ [controller, n1, n2] = free_ports();
        let node = "NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096";
        let config = format!(
            "ClusterName=tests\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={controller}\nSlurmUser={user}\nSlurmdUser={user}
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny\nAuthInfo=socket={top}/munge.socket\nMailProg=/bin/true
            StateSaveLocation={top}/state\nSlurmdSpoolDir={top}/spool-%n\nSlurmctldPidFile={top}/ctld.pid\nSlurmdPidFile={top}/%n.pid
            ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nSlurmdParameters=config_overrides
            SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU_Memory\nDefMemPerCPU=100\nKillWait=2\nMinJobAge=7200
            SchedulerParameters=batch_sched_delay=0,sched_interval=1\nPreemptType=preempt/partition_prio\nPreemptMode=CANCEL
            {settings}\nNodeName=n1 Port={n1} {node}\nNodeName=n2 Port={n2} {node}
            PartitionName=main Nodes=n1,n2 Default=YES\nPartitionName=one Nodes=n1\nPartitionName=two Nodes=n2
            PartitionName=urgent Nodes=n1 PriorityTier=2\nPartitionName=short Nodes=n1,n2 MaxTime=5\n"
        );
        write(
            format!("{top}/slurm.conf"),
            config.lines().map(str::trim).collect::<Vec<_>>().join("\n") + "\n",
        );
        run(Command::new("/usr/sbin/mungekey").args(["--create", &format!("--keyfile={top}/munge.key")])).ok();
        let files = "--socket=$PWD/munge.socket --key-file=$PWD/munge.key --pid-file=$PWD/munge.pid --seed-file=$PWD/munge.seed";
        cluster.start_daemon(&[], &format!("exec /usr/sbin/munged --foreground {files}"));
        cluster.wait_until(|cluster| cluster.directory.path().join("munge.socket").exists());
        // Slurm listens on the address of the host name. The daemons get the name `localhost`, so that this is always loopback.
        let mut unshare = vec!["unshare", "--uts", "--mount"];
        if !geteuid().is_root() {
            unshare.extend(["--map-current-user", "--keep-caps"]);
        }
        for script in [
            "exec /usr/sbin/slurmctld -D",
            "exec /usr/sbin/slurmd -D -N n1",
            &format!("{on_n2}\nexec /usr/sbin/slurmd -D -N n2"),
        ] {
            cluster.start_daemon(&unshare, &format!("hostname localhost\n{script}"));
            cluster.wait_until(|_| !listeners(controller).is_empty());
        }
        cluster.wait_until(|cluster| cluster.try_ask("sinfo -h -N -p main -o %t").stdout == "idle\nidle\n");
        assert_eq!(
            ports.map(listeners),
            [["0100007F"]; 3],
            "a daemon listens beyond loopback"
        );
        cluster
    }

    fn start_daemon(&mut self, wrapper: &[&str], script: &str) {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.directory.path().join("daemons.log"))
            .unwrap();
        let words = [wrapper, &["sh", "-e", "-c", script]].concat();
        let mut command = self.program(words[0]);
        command
            .args(&words[1..])
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        self.daemons.push(command.spawn().unwrap());
    }

    fn wait_until(&mut self, is_ready: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !is_ready(self) {
            let has_ended = self
                .daemons
                .iter_mut()
                .any(|daemon| daemon.try_wait().unwrap().is_some());
            let log = read(self.directory.path().join("daemons.log"));
            assert!(
                !has_ended && started.elapsed().as_secs() < 120,
                "Slurm did not start; run scripts/install-tools test\n{log}"
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", PATH)
            .env("SLURM_CONF", self.directory.path().join("slurm.conf"))
            .current_dir(self.directory.path());
        command
    }

    fn try_ask(&self, line: &str) -> Run {
        let words = shlex::split(line).unwrap();
        run(self.program(&words[0]).args(&words[1..]))
    }

    /// Runs one of Slurm's programs, and returns its output.
    #[track_caller]
    pub fn ask(&self, line: &str) -> String {
        self.try_ask(line).ok().stdout.trim().to_owned()
    }

    /// `stack` on this cluster's login node.
    pub fn command(&self, site: &Site, arguments: &str) -> Command {
        let mut command = site.command(arguments);
        command.env("SLURM_CONF", self.directory.path().join("slurm.conf"));
        command
    }

    /// The controller's state files, which contain the script and the variables of each queued job.
    pub fn saved_state(&self) -> String {
        let files = super::remotes::files_in(&self.directory.path().join("state"));
        files
            .iter()
            .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned())
            .collect()
    }

    /// Every job so far, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        let listing = self.ask("scontrol --oneliner show job");
        listing
            .lines()
            .filter(|line| line.starts_with("JobId="))
            .map(|line| Job(line.to_owned()))
            .collect()
    }

    pub fn jobs_of(&self, package: &str) -> Vec<Job> {
        self.jobs()
            .into_iter()
            .filter(|job| job.get("JobName").starts_with(&format!("stack-{package}-")))
            .collect()
    }

    /// The latest job of a package, once it is in `state`.
    #[track_caller]
    pub fn job(&self, package: &str, state: &str) -> Job {
        let started = Instant::now();
        loop {
            match self.jobs_of(package).pop() {
                Some(job) if job.state() == state => return job,
                other => assert!(started.elapsed().as_secs() < 90, "{package} is not {state}: {other:?}"),
            }
            std::thread::sleep(Duration::from_millis(300));
        }
    }
}

impl Drop for Cluster {
    /// A job's processes outlive its slurmd, so the jobs are cancelled first.
    fn drop(&mut self) {
        for _ in 0..100 {
            let left = self.try_ask("squeue --noheader --format=%i").stdout;
            if left.trim().is_empty() {
                break;
            }
            self.try_ask(&format!("scancel {left}"));
            std::thread::sleep(Duration::from_millis(300));
        }
        for daemon in self.daemons.iter_mut().rev() {
            if daemon.try_wait().is_ok_and(|status| status.is_none()) {
                let _ = kill_process(Pid::from_child(daemon), Signal::TERM);
                let _ = daemon.wait();
            }
        }
    }
}

/// The addresses that listen on a port, as the kernel writes them.
fn listeners(port: u16) -> Vec<String> {
    let listening = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", ..] => local.strip_suffix(&format!(":{port:04X}")).map(str::to_owned),
        _ => None,
    };
    read("/proc/net/tcp").lines().filter_map(listening).collect()
}
