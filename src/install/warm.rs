//! Fills a remote: from what is installed, or by building what it lacks.

use std::{
    collections::HashSet,
    sync::{Mutex, mpsc},
    thread,
    time::Instant,
};

use super::{Installed, Installer, Outcome, Status};
use crate::{
    base::{
        error::{Error, Result},
        event::Event,
        parallel,
    },
    plan::{Plan, closure},
    remote::{Pushed, Remotes, VerifyLevel},
    store::Key,
};

const PUSHES_AT_ONCE: usize = 4;

impl Installer {
    /// Builds or restores only what the first remote lacks, and pushes each prefix as soon as it is there.
    pub fn warm(&self, remotes: &Remotes, plans: &[&Plan]) -> Result<Installed> {
        let mut installed = self.begin(plans);
        let outcomes = &mut installed.outcomes;
        let there = parallel::map(outcomes.iter(), |outcome| {
            outcome.status != Status::External && remotes.has(&outcome.package.key)
        });
        let used = closure(plans.iter().flat_map(|plan| &plan.roots));
        let mut lacking: HashSet<_> = used.iter().map(|package| &package.key.hash).collect();
        for (outcome, _) in outcomes.iter_mut().zip(there).filter(|(_, is_there)| *is_there) {
            lacking.remove(&outcome.package.key.hash);
            outcome.pushed = Some(Ok(Pushed::AlreadyThere));
        }
        let tops: Vec<_> = lacking.into_iter().collect();
        let (brought, pushed) = self.pushing(remotes, VerifyLevel::Size, outcomes, |outcomes, push| {
            let is_lacking =
                |index: &usize| outcomes[*index].status == Status::Present && outcomes[*index].pushed.is_none();
            (0..outcomes.len()).filter(is_lacking).for_each(push);
            if super::rounds::wanted(&tops, outcomes, |_| true).is_empty() {
                return Ok(None);
            }
            self.bring(remotes, &tops, outcomes, push)
        });
        installed.refusal = brought?;
        pushed.into_iter().for_each(|(index, pushed)| installed.outcomes[index].pushed = Some(pushed));
        Ok(installed.settled())
    }

    /// Pushes all of the plans that is installed, and checks what the remote already has of it.
    pub fn push(&self, remotes: &Remotes, plans: &[&Plan]) -> Installed {
        let mut installed = self.begin(plans);
        let ((), pushed) = self.pushing(remotes, VerifyLevel::Digest, &mut installed.outcomes, |outcomes, push| {
            (0..outcomes.len()).filter(|index| outcomes[*index].status == Status::Present).for_each(push);
        });
        pushed.into_iter().for_each(|(index, pushed)| installed.outcomes[index].pushed = Some(pushed));
        let roots: Vec<_> = plans.iter().flat_map(|plan| &plan.roots).map(|root| &root.key.hash).collect();
        let missing = super::rounds::wanted(&roots, &installed.outcomes, |_| false);
        let missing: Vec<_> = missing.into_iter().map(|index| installed.outcomes[index].package.key.label()).collect();
        installed.refusal = (!missing.is_empty()).then(|| {
            Error::other(format!("not installed, and so not pushed: {}", missing.join(", ")))
                .help("run `stack install` first, or `stack cache warm`, which builds and pushes")
        });
        installed
    }

    /// Runs `work`, and meanwhile pushes each package whose index it hands on.
    fn pushing<T>(
        &self,
        remotes: &Remotes,
        verify_level: VerifyLevel,
        outcomes: &mut [Outcome],
        work: impl FnOnce(&mut [Outcome], &dyn Fn(usize)) -> T,
    ) -> (T, Vec<(usize, Result<Pushed>)>) {
        let keys: Vec<Key> = outcomes.iter().map(|outcome| outcome.package.key.clone()).collect();
        let (sender, receiver) = mpsc::channel::<usize>();
        let receiver = Mutex::new(receiver);
        let next = || receiver.lock().expect("taking an index does not panic").recv().ok();
        let pusher = || {
            std::iter::from_fn(next)
                .map(|index| (index, self.push_one(remotes, &keys[index], verify_level)))
                .collect::<Vec<_>>()
        };
        thread::scope(|scope| {
            let pushers: Vec<_> = (0..PUSHES_AT_ONCE).map(|_| scope.spawn(pusher)).collect();
            let done = work(outcomes, &|index| sender.send(index).expect("the receiver outlives the work"));
            drop(sender);
            let join = |pusher: thread::ScopedJoinHandle<'_, _>| {
                pusher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            (done, pushers.into_iter().flat_map(join).collect())
        })
    }

    fn push_one(&self, remotes: &Remotes, key: &Key, verify_level: VerifyLevel) -> Result<Pushed> {
        let (started, task) = (Instant::now(), key.label());
        let pushed = remotes.push(key, verify_level)?;
        match &pushed {
            Pushed::Sent(size) => {
                let task = format!("{task} ({})", bytesize::ByteSize(*size));
                self.progress.report(Event::Done { task, verb: "Pushed", took: started.elapsed() });
            }
            Pushed::Withheld(why) => self.progress.warn(Error::other(format!("{task} is not pushed: {why}"))),
            Pushed::AlreadyThere => {}
        }
        Ok(pushed)
    }
}
