//! Ctrl-C, and a CI system's SIGTERM: stop every child, and exit.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use tokio::signal::unix::{SignalKind, signal};

use crate::{
    base::error::{ErrorKind, Result},
    process, slurm,
    ui::Ui,
};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Nothing needs unwinding: whatever is half done is unpublished, and the next run clears it.
pub fn watch(ui: &Arc<Ui>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let ui = Arc::clone(ui);
    thread::spawn(move || {
        runtime.block_on(async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        });
        INTERRUPTED.store(true, Ordering::SeqCst);
        slurm::cancel_all(&*ui);
        ui.interrupted();
        process::stop_all(Duration::from_secs(1));
        std::process::exit(ErrorKind::Interrupted as i32);
    });
    Ok(())
}

/// Work that fails because it was stopped must not end the process with another code first.
pub fn wait_if_interrupted() {
    while INTERRUPTED.load(Ordering::SeqCst) {
        thread::park();
    }
}
