//! Limits on size and nesting. Each is far above what real inputs need. `docs/status.md` lists them.

/// Bytes of one spec text.
pub const SPEC_BYTES: usize = 64 << 10;
/// Bytes of a recipe, a compiler family, a manifest or a configuration file.
pub const FILE_BYTES: u64 = 1 << 20;
/// Bytes of a `stack.lock`.
pub const LOCK_BYTES: u64 = 16 << 20;
/// Bytes of a name or a version. Both go into a directory's name.
pub const NAME_BYTES: usize = 100;
/// Bytes that one template expands to. Linux refuses longer arguments.
pub const TEMPLATE_BYTES: usize = 128 << 10;
/// Steps that one template may take.
pub const TEMPLATE_STEPS: u64 = 100_000;
/// Bytes between one pair of a template's braces.
pub const TEMPLATE_TAG_BYTES: usize = 1_000;
/// The operators `~` and `+` in one template. Each can double a value.
pub const TEMPLATE_JOINS: usize = 8;
/// Globs that the braces of one pattern expand to.
pub const GLOB_ALTERNATIVES: usize = 1_000;
/// The files that one file in a flag or a script may lead to, directly or through others.
pub const NAMED_FILES: usize = 1_000;
/// Packages on the longest chain of dependencies.
pub const GRAPH_DEPTH: usize = 500;
/// The resolver's search for one graph.
pub const RESOLVER_TIME: std::time::Duration = std::time::Duration::from_secs(120);
/// Levels of submodules inside submodules.
pub const SUBMODULE_DEPTH: usize = 16;
/// Bytes that an archive unpacks to.
pub const UNPACKED_BYTES: u64 = 200 << 30;
/// Entries of an archive.
pub const UNPACKED_FILES: u64 = 2_000_000;
/// Bytes of a link's target in a zip file. Linux refuses longer ones.
pub const LINK_BYTES: u64 = 4_095;
/// Bytes of the list of holes of one sparse file in a tar file.
pub const SPARSE_MAP_BYTES: u64 = 16 << 20;
/// Bytes of a record on a remote.
pub const RECORD_BYTES: u64 = 3 << 20;
/// Bytes of the list of files in a remote's archive.
pub const FILE_LIST_BYTES: u64 = 1 << 30;
