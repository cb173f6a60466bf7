//! A bundle as an OCI image. Its parts are kept in a directory that has the form of an OCI image layout.

mod system;

use std::{
    io::{BufWriter, Write},
    path::{Component, Path, PathBuf},
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
pub use system::check_has_sysroot;

use super::bundle::{self, Bundle, HOME, Paths, archive, below};
use crate::{
    base::{
        digest::{Digest, DigestStream},
        environ::is_program,
        error::{Error, Result},
        files,
    },
    channel::Platform,
    plan::Plan,
    remote::{
        images::{BaseImage, CONFIG_TYPE, GZIP_LAYER_TYPE, Layer, MANIFEST_TYPE, descriptor},
        record::Blob,
    },
};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Image {
    layout: PathBuf,
    /// The lowest comes first. Those of the base are in the layout only once they are downloaded.
    pub layers: Vec<Layer>,
    pub config: Blob,
    pub manifest: Vec<u8>,
}

pub struct ImageInput<'a> {
    pub plan: &'a Plan,
    pub bundle: &'a Bundle,
    /// The directory that has the bundle.
    pub tree: &'a Path,
    /// Without it, the image gets the C library of the downloaded compiler.
    pub base: Option<&'a BaseImage>,
    /// The program and its first arguments. It may be empty.
    pub entrypoint: &'a [String],
}

/// The name that images use for this machine's CPU family.
pub fn architecture() -> Result<&'static str> {
    Ok(match Platform::of_this_machine()? {
        Platform::X86_64 => "amd64",
        Platform::Aarch64 => "arm64",
    })
}

impl Image {
    /// Its files are written into the directory `scratch`.
    pub fn new(input: &ImageInput<'_>, scratch: &Path) -> Result<Self> {
        let (layout, system_tree) = (scratch.join("layout"), scratch.join("system"));
        let mut config = configuration(input)?;
        let mut layers = input.base.map(|base| base.layers.clone()).unwrap_or_default();
        let system_paths = match input.base {
            Some(_) => Paths::new(),
            None => system::write(input.plan, input.bundle, &system_tree)?,
        };
        let home = HOME.trim_start_matches('/');
        for (what, tree, paths, place) in [
            ("the C library", &*system_tree, &system_paths, ""),
            ("the dependencies", input.tree, &input.bundle.dependency_paths, home),
            ("the project's own files", input.tree, &input.bundle.own_paths, home),
        ] {
            if !paths.is_empty() {
                let (layer, content_digest) = write_layer(&layout, tree, paths, Path::new(place))?;
                layers.push(layer);
                append(&mut config["rootfs"]["diff_ids"], json!(content_digest.to_oci()));
                // A history must have an entry for each layer, or none.
                if input.base.is_none() || config["history"].is_array() {
                    append(
                        &mut config["history"],
                        json!({ "created_by": format!("stack export image: {what}") }),
                    );
                }
            }
        }
        let config = write_blob(&layout, config.to_string().as_bytes())?;
        let described: Vec<Value> = layers
            .iter()
            .map(|layer| descriptor(&layer.media_type, &layer.blob))
            .collect();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": descriptor(CONFIG_TYPE, &config),
            "layers": described,
        });
        Ok(Self {
            layout,
            layers,
            config,
            manifest: manifest.to_string().into_bytes(),
        })
    }

    pub fn path_of(&self, blob: &Blob) -> PathBuf {
        self.layout.join(blob_path(&blob.digest))
    }

    /// Writes the layout as a tar archive. It must have every layer by now. An engine that loads it calls it `title`.
    pub fn write_archive(&self, output: impl Write, title: &str) -> Result<()> {
        let words = title
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let repository = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        let name = format!(
            "localhost/{}:latest",
            if repository.is_empty() { "image" } else { &repository }
        );
        let mut manifest = descriptor(MANIFEST_TYPE, &write_blob(&self.layout, &self.manifest)?);
        manifest["annotations"] =
            json!({ "org.opencontainers.image.ref.name": "latest", "io.containerd.image.name": name });
        let layers: Vec<String> = self.layers.iter().map(|layer| blob_path(&layer.blob.digest)).collect();
        for (name, content) in [
            ("oci-layout", json!({ "imageLayoutVersion": "1.0.0" })),
            ("index.json", json!({ "schemaVersion": 2, "manifests": [manifest] })),
            // `docker load` reads this file in place of the index.
            (
                "manifest.json",
                json!([{ "Config": blob_path(&self.config.digest), "RepoTags": [name], "Layers": layers }]),
            ),
        ] {
            files::write_atomically(&self.layout.join(name), content.to_string())?;
        }
        let paths = bundle::list(&self.layout)?;
        Ok(archive::write(BufWriter::new(output), &self.layout, &paths, Path::new(""))?.flush()?)
    }
}

/// It has no time of creation, so the same input gives the same image.
fn configuration(input: &ImageInput<'_>) -> Result<Value> {
    let mut config = match input.base {
        Some(base) => base.config.clone(),
        None => json!({ "architecture": architecture()?, "os": "linux", "rootfs": { "type": "layers" } }),
    };
    let inherited = config["config"]["Env"].as_array().into_iter().flatten();
    let mut variables: Vec<(String, String)> = inherited
        .filter_map(|entry| entry.as_str()?.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    let old_path = variables.iter().find(|(name, _)| name == "PATH");
    let path = format!("{HOME}/bin:{}", old_path.map_or(SYSTEM_PATH, |(_, value)| value));
    let own = input
        .bundle
        .variables
        .iter()
        .map(|(name, path)| (name.clone(), below(HOME, path)));
    for (name, value) in own.chain([("PATH".to_owned(), path)]) {
        variables.retain(|(old, _)| *old != name);
        variables.push((name, value));
    }
    config["config"]["Env"] = variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    if let [program, arguments @ ..] = input.entrypoint {
        let words = [find_entrypoint(input, program)?].into_iter().chain(arguments.to_vec());
        config["config"]["Entrypoint"] = words.collect();
        // The base's command would become its arguments.
        config["config"]["Cmd"] = json!([]);
    }
    Ok(config)
}

/// A program of the base is named by its absolute path.
fn find_entrypoint(input: &ImageInput<'_>, program: &str) -> Result<String> {
    let inside = match Path::new(program).strip_prefix(HOME) {
        Ok(inside) => inside.to_owned(),
        Err(_) if program.starts_with('/') && input.base.is_some() => return Ok(program.to_owned()),
        Err(_) if program.contains('/') => PathBuf::from(program.trim_start_matches("./")),
        Err(_) => Path::new("bin").join(program),
    };
    if inside.components().all(|part| matches!(part, Component::Normal(_))) && is_program(&input.tree.join(&inside)) {
        return Ok(below(HOME, &inside));
    }
    let entries = std::fs::read_dir(input.tree.join("bin"))
        .into_iter()
        .flatten()
        .flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    Err(
        Error::usage(format!("the image has no program `{program}` for `--entrypoint`"))
            .suggest(program, names)
            .help("name one in `bin` of a package or of the tree that `--with` adds"),
    )
}

fn append(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

fn blob_path(digest: &Digest) -> String {
    format!("blobs/sha256/{digest}")
}

fn write_blob(layout: &Path, content: &[u8]) -> Result<Blob> {
    let blob = Blob::of(content);
    files::write_atomically(&layout.join(blob_path(&blob.digest)), content)?;
    Ok(blob)
}

/// It also returns the digest of the layer before compression. Every engine reads gzip, and older ones nothing else.
fn write_layer(layout: &Path, tree: &Path, paths: &Paths, place: &Path) -> Result<(Layer, Digest)> {
    let draft = files::temp_file_in(&layout.join("blobs/sha256"))?;
    let mut compressed = DigestStream::new(draft.as_file());
    let mut encoder = GzEncoder::new(&mut compressed, Compression::default());
    let (content_digest, _) = archive::write(DigestStream::new(&mut encoder), tree, paths, place)?.finish();
    encoder.finish()?;
    let (digest, size) = compressed.finish();
    let path = layout.join(blob_path(&digest));
    draft.persist(&path).map_err(files::failed("write", &path))?;
    let layer = Layer {
        media_type: GZIP_LAYER_TYPE.to_owned(),
        blob: Blob { digest, size },
    };
    Ok((layer, content_digest))
}
