//! Runs a command in user, mount, network and host name namespaces, where it sees only the files that it is given.
//!
//! The supervisor must stay outside, to clean up. So it starts this program once more, which enters the namespaces and
//! then becomes the command.

use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use nix::sched::{CloneFlags, unshare};
use rustix::{
    fs::{StatVfsMountFlags, statvfs},
    io::Errno,
    mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change, mount_remount},
    net::{self, AddressFamily, SendFlags, SocketType},
    process::{chroot, getegid, geteuid},
};
use serde::{Deserialize, Serialize};

use super::{Isolation, sandbox};

/// The argument that makes this program enter namespaces.
pub const ARGUMENT: &str = "--enter-namespaces";

/// Every build has this user and group, whoever started it. It is not root, so `tar` does not try to set owners.
const BUILD_ID: u32 = 1000;

/// Shells use this code for a command that cannot be started.
const CANNOT_START: u8 = 127;

#[derive(Serialize, Deserialize)]
struct View {
    isolation: Isolation,
    writable: Vec<PathBuf>,
}

/// The command that runs `argv` in new namespaces. With an empty `argv`, it only shows whether they can be made.
pub(super) fn command(isolation: &Isolation, writable: &[PathBuf], argv: &[String]) -> io::Result<Command> {
    let view = View {
        isolation: isolation.clone(),
        writable: writable.to_vec(),
    };
    let mut command = Command::new("/proc/self/exe");
    command.arg(ARGUMENT).arg(serde_json::to_string(&view)?).args(argv);
    Ok(command)
}

/// The `main` function for [`ARGUMENT`]. It gets the arguments after that one.
pub fn enter_and_run(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let view = arguments.next().unwrap_or_default();
    let entered = serde_json::from_slice(view.as_encoded_bytes())
        .map_err(io::Error::from)
        .and_then(|view| enter(&view));
    let failure = match (entered, arguments.next()) {
        (Ok(()), None) => return ExitCode::SUCCESS,
        (Ok(()), Some(program)) => {
            let cause = Command::new(&program).args(arguments).exec();
            format!("cannot start `{}`: {cause}", program.display())
        }
        (Err(cause), _) => format!("cannot enter the sandbox: {cause}"),
    };
    // This is the build's log, and no output of the user interface.
    let _ = writeln!(io::stderr(), "error: {failure}");
    ExitCode::from(CANNOT_START)
}

fn enter(View { isolation, writable }: &View) -> io::Result<()> {
    let (user, group, directory) = (geteuid().as_raw(), getegid().as_raw(), std::env::current_dir()?);
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWUTS)?;
    rustix::system::sethostname(b"localhost")?;
    start_loopback()?;
    map_ids([BUILD_ID, user], [BUILD_ID, group])?;

    let root = &isolation.empty_directory;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    mount("tmpfs", root, "tmpfs", MountFlags::empty(), None)?;
    // The new root may be inside a directory that is bound into it, and must not appear there again.
    mount_change(root, MountPropagationFlags::UNBINDABLE)?;
    let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    let mut visible: Vec<&PathBuf> = isolation
        .readable
        .iter()
        .chain(writable)
        .filter(|path| path.exists())
        .collect();
    // A directory is bound before what is in it.
    visible.sort();
    for path in visible {
        bind(path, &inside(path))?;
    }
    let (tmp, own): (_, Vec<_>) = (
        inside(Path::new("/tmp")),
        writable.iter().map(|path| inside(path)).collect(),
    );
    make_read_only(|mount_point| mount_point.starts_with(&tmp) && !own.iter().any(|own| own == mount_point))?;
    for (path, replacement) in &isolation.replaced_programs {
        let link = inside(path);
        fs_err::create_dir_all(link.parent().unwrap_or(root))?;
        fs_err::os::unix::fs::symlink(replacement, link)?;
    }
    fs_err::create_dir_all(tmp)?;
    chroot(root)?;
    std::env::set_current_dir(directory)?;
    sandbox::enter(&[writable, &["/tmp".into()][..]].concat(), None, false)
}

/// Each pair has the id inside the new user namespace, and the one outside.
pub(super) fn map_ids(user: [u32; 2], group: [u32; 2]) -> io::Result<()> {
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{} {} 1", user[0], user[1]))?;
    fs_err::write("/proc/self/gid_map", format!("{} {} 1", group[0], group[1]))
}

/// Binds the file or the directory `source` at `target`, which is made if it does not exist.
pub(super) fn bind(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_dir() {
        fs_err::create_dir_all(target)?;
    } else if source.exists() && !target.exists() {
        fs_err::create_dir_all(target.parent().unwrap_or(target))?;
        fs_err::File::create(target)?;
    }
    bind_existing(source, target)
}

pub(super) fn bind_existing(source: &Path, target: &Path) -> io::Result<()> {
    mount_bind_recursive(source, target)
        .map_err(|cause| io::Error::new(cause.kind(), format!("failed to mount `{}`: {cause}", target.display())))
}

/// The sandbox lets a build write anywhere below its own `/tmp`, so what else is bound there must be read-only.
pub(super) fn make_read_only(is_chosen: impl Fn(&Path) -> bool) -> io::Result<()> {
    if !sandbox::is_available() {
        return Ok(());
    }
    // A user namespace must keep these flags of the original mount.
    let kept = [
        (StatVfsMountFlags::NOSUID, MountFlags::NOSUID),
        (StatVfsMountFlags::NODEV, MountFlags::NODEV),
        (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
    ];
    let mounts = String::from_utf8_lossy(&fs_err::read("/proc/self/mountinfo")?).into_owned();
    for mount_point in mounts.lines().filter_map(|line| line.split(' ').nth(4)) {
        let mount_point = PathBuf::from(mount_point.replace("\\040", " "));
        if !is_chosen(&mount_point) {
            continue;
        }
        // A mount that this process cannot reach, or that another one covers, needs no change.
        let Ok(current) = statvfs(&mount_point) else { continue };
        let kept = kept
            .into_iter()
            .filter(|(flag, _)| current.f_flag.contains(*flag))
            .map(|(_, flag)| flag);
        match mount_remount(
            &mount_point,
            MountFlags::from_iter(kept) | MountFlags::BIND | MountFlags::RDONLY,
            "",
        ) {
            Err(Errno::INVAL | Errno::NOENT) => {}
            result => result?,
        }
    }
    Ok(())
}

/// A new network namespace has only a loopback interface, and that is down. Open MPI's compiler wrappers then print a
/// complaint, which CMake takes for a flag. The kernel handles this request before the call returns.
pub(super) fn start_loopback() -> io::Result<()> {
    const RTM_NEWLINK: u16 = 16;
    const NLM_F_REQUEST: u16 = 1;
    const LOOPBACK_INDEX: u32 = 1;
    const IFF_UP: u32 = 1;
    // The `nlmsghdr` has the length, the type and the flags, and zeros for the sequence number and the sender.
    let header = [
        &32_u32.to_ne_bytes()[..],
        &RTM_NEWLINK.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8],
    ]
    .concat();
    // The `ifinfomsg` has no family and no type, then the interface, its new flags, and the flags that change.
    let interface = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes).concat();
    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    net::send(&socket, &[header, interface].concat(), SendFlags::empty())?;
    Ok(())
}
