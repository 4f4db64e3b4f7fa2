//! How much of a catalog is read before it is refused. `docs/olm/catalogs.md` states the same figures.

pub const MIB: usize = 1 << 20;

/// All files or messages of one catalog.
pub const TOTAL_BYTES: u64 = 4 << 30;
/// The files and folders of one catalog.
pub const FILES: usize = 200_000;
/// One `.indexignore` file.
pub const IGNORE_BYTES: u64 = 64 << 10;
/// The patterns of `.indexignore` files that are in force at one place. Each is a regular expression of its own.
pub const IGNORE_PATTERNS: usize = 256;
/// What one catalog may keep in memory, by the builder's estimate, unless its reader is given another limit.
pub const KEPT_BYTES: usize = 96 * MIB;
/// One gRPC message, which is as much as one object of a file.
#[cfg(feature = "grpc")]
pub const OBJECT_BYTES: usize = olm_documents::MAX_BYTES;
/// The fields of one gRPC message. An empty field takes two bytes to send, and up to a hundred to keep.
#[cfg(feature = "grpc")]
pub const MESSAGE_FIELDS: usize = 10_000;
/// The keys and values of one object of a catalog, or of one CSV. Published ones have up to 15,000.
pub const OBJECT_VALUES: usize = 100_000;
/// The properties of one bundle as JSON, apart from its manifests and `olm.csv.metadata`. They go into an annotation of
/// its CSV, where Kubernetes allows half of this.
pub const PROPERTY_BYTES: usize = 512 << 10;
/// The objects of one file that do not parse. Past this it is no catalog file.
pub const BROKEN_OBJECTS: usize = 100;
/// The problems of each impact that are listed.
pub const PROBLEMS: usize = 1_000;
/// The characters of one problem's message, which may quote the catalog.
pub const MESSAGE_CHARS: usize = 1_000;

/// An `olm.constraint` value, as upstream limits it.
pub const CONSTRAINT_BYTES: usize = 128 << 10;
/// Compound constraints within each other.
pub const CONSTRAINT_DEPTH: usize = 32;
/// The text of a CEL rule.
pub const RULE_BYTES: usize = 16 << 10;
/// Expressions within each other in a CEL rule.
pub const RULE_DEPTH: u16 = 32;
/// The cost of one CEL rule on one bundle. A unit is about one value read or one operator applied.
pub const COST_PER_BUNDLE: u64 = 1_000_000;
/// The cost of one requirement on one catalog.
pub const COST_PER_CATALOG: u64 = 100_000_000;
/// The cost of all that one [`Matcher`](crate::Matcher) is asked.
pub const COST_PER_MATCHER: u64 = 300_000_000;
