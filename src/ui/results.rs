//! The text form of the results that need only a few lines of code.

use std::path::Path;

use bytesize::ByteSize;

use super::{Show, Ui};
use crate::{
    base::{
        display::{one_line, table},
        error::{Error, Result},
        event::Reporter,
    },
    ops::{
        bisect::BisectReport,
        cache::{CacheDir, CacheKey, CheckReport, GcReport, KeyPair, PushReport, Verification},
        develop::{Developed, SourceDirectory},
        doctor::{Diagnosis, Finding},
        export::{ExportedBundle, ExportedImage, ExportedPrefix, ModuleFiles},
        handoff::{CmakeArguments, ShellEnvironment},
        import::ImportReport,
        installed::PrefixPath,
        link::{Linked, Unlinked},
        lock::{LockReport, UpdateReport},
        mirror::Mirrored,
        outdated::Outdated,
        recipe::{NewRecipe, RecipeCheck},
        refresh::Refreshed,
        testing::TestReport,
        uninstall::Uninstalled,
    },
    remote::{StepResult, StepStatus},
    source::Commit,
    spec::Version,
};

// These operations report what they do through events, so their results are printed only as JSON.
impl Show for Linked {}
impl Show for LockReport {}
impl Show for Mirrored {}
impl Show for PushReport {}
impl Show for TestReport {}
impl Show for Uninstalled {}
impl Show for Unlinked {}

fn print_path(ui: &Ui, path: &Path) -> Result<()> {
    ui.print(format!("{}\n", path.display()))
}

impl Show for PrefixPath {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        print_path(ui, &self.prefix)
    }
}

impl Show for SourceDirectory {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        print_path(ui, &self.source)
    }
}

impl Show for Developed {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        if self.is_listing {
            let rows = self.checkouts.iter();
            return ui.print(table(
                rows.map(|(name, path)| [name.to_string(), path.display().to_string()]),
            ));
        }
        self.chosen.as_ref().map_or(Ok(()), |path| print_path(ui, path))
    }
}

impl Show for CacheDir {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        print_path(ui, &self.dir)
    }
}

impl Show for ExportedPrefix {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        print_path(ui, &self.dir)
    }
}

impl Show for ExportedBundle {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        print_path(ui, &self.path)
    }
}

impl Show for ExportedImage {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        ui.print(format!("{}\n", self.image))
    }
}

impl Show for NewRecipe {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        print_path(ui, &self.file)
    }
}

impl Show for CacheKey {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        ui.print(format!("{}\n", self.key))
    }
}

impl Show for ModuleFiles {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        ui.print(self.modules.join("\n") + "\n")
    }
}

impl Show for ShellEnvironment {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        ui.print(&self.script)
    }
}

impl Show for CmakeArguments {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        ui.print(self.arguments.join(" ") + "\n")
    }
}

impl Show for KeyPair {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let public = &self.public_key;
        match &self.signing_key {
            Some(secret) => ui.print(format!("STACK_SIGNING_KEY={secret}\nSTACK_TRUSTED_KEYS={public}\n")),
            None => ui.print(format!("{public}\n")),
        }
    }
}

impl Show for RecipeCheck {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        for finding in &self.findings {
            ui.error(&finding.error);
        }
        Ok(())
    }
}

impl Show for UpdateReport {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        if self.lock.changes.is_empty() {
            let mirror = self
                .git_mirror
                .as_ref()
                .map(|mirror| format!(" in the git mirror {mirror}"));
            ui.status("Locked", format!("no change{}", mirror.unwrap_or_default()));
        }
        ui.print(
            self.lock
                .changes
                .iter()
                .map(|changed| format!("{}\n", changed.0))
                .collect::<String>(),
        )
    }
}

impl Show for ImportReport {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        ui.status("Imported", self.imported.join(", "));
        if !self.left_out.is_empty() {
            let mut reasons: Vec<(&str, Vec<&str>)> = Vec::new();
            for item in &self.left_out {
                match reasons.iter_mut().find(|(why, _)| *why == item.why) {
                    Some((_, items)) => items.push(&item.what),
                    None => reasons.push((&item.why, vec![&item.what])),
                }
            }
            let notes = reasons
                .iter()
                .map(|(why, items)| one_line(&format!("{}: {why}", items.join(", "))));
            ui.warn(notes.fold(Error::other("some parts were not imported"), Error::note));
        }
        Ok(())
    }
}

impl Show for Outdated {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let shown = |version: &Option<Version>| version.as_ref().map_or_else(|| "-".to_owned(), Version::to_string);
        let rows = self.packages.iter().map(|package| {
            let command = package.command.clone().unwrap_or_default();
            [
                package.name.to_string(),
                package.version.to_string(),
                shown(&package.listed),
                shown(&package.latest),
                command,
            ]
        });
        let head = ["Package", "Locked", "Listed", "Upstream", "Next step"].map(str::to_owned);
        ui.print(table([head].into_iter().chain(rows)))
    }
}

impl Show for Refreshed {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        if self.moves.is_empty() {
            ui.status("Updated", "no change".to_owned());
        }
        for moved in &self.moves {
            let new = moved.new.as_ref().map_or("gone", |end| end.commit.short());
            ui.print(format!(
                "{} {}: {} → {new}\n",
                moved.name,
                moved.reference,
                moved.old.commit.short()
            ))?;
        }
        Ok(())
    }
}

impl Show for CheckReport {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let row = |result: &StepResult| {
            let status = match result.status {
                StepStatus::Ok => "works",
                StepStatus::Failed if result.needed => "FAILS",
                StepStatus::Failed => "fails, which a warm step can do without",
                StepStatus::Skipped => "not tried",
            };
            let needs = result.permission.map(|permission| format!("it needs {permission}"));
            let parts: Vec<String> = [Some(status.to_owned()), needs, result.detail.clone()]
                .into_iter()
                .flatten()
                .collect();
            [format!("  {:?}", result.step).to_lowercase(), parts.join(": ")]
        };
        let sections = self
            .remotes
            .iter()
            .map(|check| format!("{}\n{}", check.remote, table(check.steps.iter().map(row))));
        ui.print(sections.collect::<Vec<_>>().join("\n"))
    }
}

impl Show for GcReport {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let rows = self.removed.iter();
        ui.print(table(rows.map(|item| {
            [
                ByteSize(item.bytes).to_string(),
                item.kind.to_string(),
                item.name.clone(),
            ]
        })))
    }

    fn print_summary(&self, ui: &Ui) {
        let verb = if self.dry_run { "Would free" } else { "Freed" };
        ui.status(
            verb,
            format!(
                "{}, which leaves {}",
                ByteSize(self.freed_bytes),
                ByteSize(self.kept_bytes)
            ),
        );
        if self.is_over_limit {
            ui.warn(Error::other(
                "what is left is over the limit, and projects or running commands need it",
            ));
        }
    }
}

impl Show for Verification {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        for package in &self.packages {
            let directory = package.prefix.file_name().unwrap_or_default().display();
            for line in &package.damage {
                ui.print(format!("{directory}: {line}\n"))?;
            }
        }
        Ok(())
    }

    fn print_summary(&self, ui: &Ui) {
        let intact = self.packages.iter().filter(|package| package.damage.is_empty()).count();
        ui.status(
            "Verified",
            format!("{intact} intact, {} damaged", self.packages.len() - intact),
        );
    }
}

impl Show for Diagnosis {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let row = |Finding {
                       name,
                       message,
                       is_missing,
                       is_downloadable,
                       help,
                       ..
                   }: &Finding| {
            if *is_missing {
                [
                    "  missing".to_owned(),
                    name.clone(),
                    format!("{message}: {}", help.join("; ")),
                ]
            } else if *is_downloadable {
                ["  gets".to_owned(), name.clone(), message.clone()]
            } else {
                ["  has".to_owned(), name.clone(), message.clone()]
            }
        };
        let mut sections = Vec::new();
        for findings in self.findings.chunk_by(|a, b| a.section == b.section) {
            sections.push(format!(
                "{:?}\n{}",
                findings[0].section,
                table(findings.iter().map(row))
            ));
        }
        ui.print(ui.with_program_name(&sections.join("\n")))
    }
}

impl Show for BisectReport {
    fn print_text(&self, ui: &Ui) -> Result<()> {
        let describe = |heading: &str, Commit { id, subject, author }: &Commit| {
            format!("{heading} {id}\n  {}\n  {}\n", one_line(subject), one_line(author))
        };
        let heading = if self.first_bad.is_some() {
            "First bad commit"
        } else {
            "Possibly the first bad commit"
        };
        let bad: String = self.suspects.iter().map(|commit| describe(heading, commit)).collect();
        ui.print(format!(
            "{bad}{}To stay there:\n  {}\n",
            describe("Last good commit", &self.last_good),
            self.pin
        ))
    }
}
