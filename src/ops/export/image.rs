//! `export image`.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::Serialize;

use super::bundle::{cannot_write, check_is_no_directory, report, select};
use crate::{
    base::{
        digest::Digest,
        display::counted,
        error::{Error, Result},
    },
    handoff::{
        bundle::{Bundle, BundleOptions},
        image::{self, Image, ImageInput},
        merge::without_dots,
        output,
    },
    ops::{Session, install::install_missing},
    remote::{
        images::{ImageName, RemoteImage},
        record::Blob,
    },
};

pub struct ImageOptions {
    pub bundle: BundleOptions,
    pub base: Option<String>,
    /// A command line, which is split as a shell would split it.
    pub entrypoint: Option<String>,
}

#[derive(Serialize)]
pub struct ExportedImage {
    /// The file, or the name in the registry.
    pub image: String,
    /// That of its manifest.
    digest: String,
    /// What the base or the machine must bring.
    needs: Vec<String>,
}

enum Destination {
    File(PathBuf),
    Registry(Box<RemoteImage>),
}

pub fn image(session: &Session, specs: &[String], place: &str, mut options: ImageOptions) -> Result<ExportedImage> {
    let entrypoint = shlex::split(options.entrypoint.as_deref().unwrap_or_default())
        .ok_or_else(|| Error::usage("`--entrypoint` has a quote that is not closed"))?;
    let file = file_of(session, place)?;
    let selection = select(session, specs, file.as_deref(), &mut options.bundle)?;
    let plan = &selection.plans[0];
    let (mut base, mut compiler) = (None, None);
    match &options.base {
        Some(name) => {
            let remote = RemoteImage::for_reading(reachable_name(session, name)?, session.environ())?;
            base = Some((remote.read_base(image::architecture()?)?, remote));
        }
        None => compiler = Some(&image::check_has_sysroot(plan)?.download),
    }
    let destination = match file {
        Some(path) => Destination::File(path),
        None => {
            Destination::Registry(RemoteImage::for_pushing(reachable_name(session, place)?, session.environ())?.into())
        }
    };
    let _installed = install_missing(session, &selection)?;
    session.downloader()?.install(compiler)?;

    let make = |scratch: &Path| -> Result<(Image, Bundle)> {
        let tree = scratch.join("bundle");
        fs_err::create_dir(&tree)?;
        let bundle = Bundle::write(plan, &options.bundle, &tree)?;
        let input = ImageInput {
            plan,
            bundle: &bundle,
            tree: &tree,
            base: base.as_ref().map(|(base, _)| base),
            entrypoint: &entrypoint,
        };
        Ok((Image::new(&input, scratch)?, bundle))
    };
    // A layer of the base is downloaded only where it is needed.
    let provide = |image: &Image, blob: &Blob| match &base {
        Some((_, remote)) if !image.path_of(blob).exists() => remote.download(blob, &image.path_of(blob)),
        _ => Ok(()),
    };
    let (name, (image, bundle)) = match &destination {
        Destination::File(path) => {
            let made = output::write_file(path, |file, scratch| {
                let (image, bundle) = make(scratch)?;
                image.layers.iter().try_for_each(|layer| provide(&image, &layer.blob))?;
                image
                    .write_archive(file, &path.file_stem().unwrap_or_default().to_string_lossy())
                    .map_err(cannot_write(path))?;
                Ok((image, bundle))
            })?;
            (path.display().to_string(), made)
        }
        Destination::Registry(remote) => {
            let made = output::with_scratch(|scratch| {
                let (image, bundle) = make(scratch)?;
                push(session, &image, remote, |blob| provide(&image, blob))?;
                Ok((image, bundle))
            })?;
            (remote.name.to_string(), made)
        }
    };
    let (counts, mut needs) = (report(session, &bundle), bundle.report.needs);
    if let Some((version, _)) = bundle.report.glibc.filter(|_| base.is_some()) {
        needs.push(format!("glibc {version} or later"));
        session
            .progress
            .status("Still needs", format!("glibc {version} or later in its base"));
    }
    let digest = Digest::of(&image.manifest).to_oci();
    session.progress.status("Exported", format!("{counts}, as {digest}"));
    Ok(ExportedImage {
        image: name,
        digest,
        needs,
    })
}

/// It is `None` if `place` names an image in a registry.
fn file_of(session: &Session, place: &str) -> Result<Option<PathBuf>> {
    if place.contains("://") {
        return Ok(None);
    }
    if !place.to_lowercase().ends_with(".tar") {
        return Err(
            Error::usage(format!("`{place}` is neither a tar file nor the address of an image"))
                .help("write FILE.tar, or oci://HOST/REPOSITORY:TAG"),
        );
    }
    let path = without_dots(&session.environ().absolute(place));
    check_is_no_directory(&path)?;
    Ok(Some(path))
}

fn reachable_name(session: &Session, text: &str) -> Result<ImageName> {
    let name = ImageName::parse(text, session.environ())?;
    if session.flags().offline {
        return Err(Error::usage(format!(
            "the image {name} cannot be reached with `--offline`"
        )));
    }
    Ok(name)
}

/// Uploads what the repository lacks, and then moves the tag.
fn push(session: &Session, image: &Image, remote: &RemoteImage, provide: impl Fn(&Blob) -> Result<()>) -> Result<()> {
    let mut sizes = Vec::new();
    for blob in image.layers.iter().map(|layer| &layer.blob) {
        if !remote.has(blob)? {
            provide(blob)?;
            remote.upload(blob, &image.path_of(blob))?;
            sizes.push(blob.size);
        }
    }
    remote.upload(&image.config, &image.path_of(&image.config))?;
    remote.publish(&image.manifest)?;
    let (all, size) = (
        counted(image.layers.len(), "layer"),
        ByteSize(sizes.iter().sum()).display().si(),
    );
    session
        .progress
        .status("Pushed", format!("{} of {all}, {size}", sizes.len()));
    Ok(())
}
