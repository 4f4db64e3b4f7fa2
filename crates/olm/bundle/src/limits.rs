//! How much of a bundle is read before it is refused. `docs/olm/cli.md` states the same figures.

const MIB: u64 = 1 << 20;

/// One manifest file. The API server takes 3 MiB of JSON, and indentation makes YAML several times larger.
pub const FILE_BYTES: u64 = 16 * MIB;
/// All that an archive or image unpacks to, a base layer included.
pub const TOTAL_BYTES: u64 = 256 * MIB;
/// The entries of a folder, archive or image.
pub const ENTRIES: usize = 50_000;
/// What the values of a whole bundle take in memory, by an estimate.
pub const PARSED_BYTES: usize = 96 << 20;
/// The objects, Deployments, webhooks, dependencies and properties of a bundle together.
pub const OBJECTS: usize = 5_000;
/// One object as JSON, which is the most that the API server takes in a request.
pub const OBJECT_BYTES: u64 = 3 * MIB;
/// The errors and warnings about the objects of a bundle.
pub const FINDINGS: usize = 10_000;
/// Files that do not parse. Each may have cost as much as the limits allow.
pub const BROKEN_FILES: usize = 10;
/// Unquoted numbers and booleans that are taken as text in one CRD. It is decoded anew for each.
pub const UNQUOTED_IN_CRD: usize = 100;
