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
    mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change},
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
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{BUILD_ID} {user} 1"))?;
    fs_err::write("/proc/self/gid_map", format!("{BUILD_ID} {group} 1"))?;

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
        let target = inside(path);
        if path.is_dir() {
            fs_err::create_dir_all(&target)?;
        } else if !target.exists() {
            fs_err::create_dir_all(target.parent().unwrap_or(root))?;
            fs_err::File::create(&target)?;
        }
        mount_bind_recursive(path, &target)?;
    }
    for (path, replacement) in &isolation.replaced_programs {
        let link = inside(path);
        fs_err::create_dir_all(link.parent().unwrap_or(root))?;
        fs_err::os::unix::fs::symlink(replacement, link)?;
    }
    fs_err::create_dir_all(inside(Path::new("/tmp")))?;
    chroot(root)?;
    std::env::set_current_dir(directory)?;
    sandbox::enter(writable, None, false)
}

/// A new network namespace has only a loopback interface, and that is down. Open MPI's compiler wrappers then print a
/// complaint, which CMake takes for a flag. The kernel handles this request before the call returns.
fn start_loopback() -> io::Result<()> {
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
