//! One budget of memory for all catalogs and pulls, in which tenants cannot crowd out the admin.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use anyhow::{Result, ensure};
use container_image::Memory;
use olm_catalog::Catalog;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::turns::TurnsByKey;

const MIB: u64 = 1 << 20;
/// What the pulls under way may hold, for the admin's sources and for all others together.
const ADMIN_PULL_BYTES: u64 = 48 * MIB;
const TENANT_PULL_BYTES: u64 = 32 * MIB;
/// How many pulls of either kind run at once. Each has a connection with its buffers, and a thread.
const PULLS_AT_ONCE: usize = 24;
/// How many pulls of one namespace run at once, so that its slow registries cannot take every turn.
const PULLS_OF_A_NAMESPACE: usize = 8;

/// Whose source something is pulled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// The source is in the global namespace.
    Admin,
    /// The source is in this other namespace.
    Tenant(String),
}

/// A source that holds a catalog.
#[derive(Clone, Debug)]
pub struct Holder {
    /// The source's UID.
    pub source: String,
    /// Whose source it is.
    pub owner: Owner,
}

pub struct Budget {
    /// For all catalogs that are kept.
    limit: u64,
    kept: Mutex<Vec<Kept>>,
    admin: Share,
    tenants: Share,
    /// Parsing takes the most memory and waits for nobody, so only one thing is parsed at a time.
    parsing: Arc<Semaphore>,
    /// Only one tenant stands in line for parsing, so the admin never waits for more than one tenant.
    tenants_parsing: Arc<Semaphore>,
    pulls_by_namespace: TurnsByKey,
    /// For the admin's catalogs while they come from gRPC servers. Tenants' catalogs use the tenants' share.
    admin_servers: Memory,
}

/// The permission to pull or to parse, which ends when the turn is dropped.
pub struct Turn {
    _among_tenants: Option<OwnedSemaphorePermit>,
    _among_all: OwnedSemaphorePermit,
}

impl Turn {
    async fn wait(among_tenants: Option<OwnedSemaphorePermit>, among_all: &Arc<Semaphore>) -> Result<Self> {
        Ok(Self { _among_tenants: among_tenants, _among_all: among_all.clone().acquire_owned().await? })
    }
}

/// What the pulls of the admin, or of all tenants, draw on.
struct Share {
    turns: Arc<Semaphore>,
    memory: Memory,
}

/// A catalog counts once in the total, and in the share of each owner who holds it. If it counted only for its first
/// owner, tenants could keep every old version of the admin's catalogs in memory at the admin's cost.
struct Kept {
    catalog: Weak<Catalog>,
    bytes: u64,
    /// The owner of each source that holds it, by the source's UID.
    holders: HashMap<String, Owner>,
    /// The key under which sources share the catalog, if it came from an image.
    key: Option<String>,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        let share = |bytes| Share { turns: Arc::new(Semaphore::new(PULLS_AT_ONCE)), memory: Memory::limited_to(bytes) };
        Self {
            limit,
            kept: Mutex::default(),
            admin: share(ADMIN_PULL_BYTES),
            tenants: share(TENANT_PULL_BYTES.max(room_of_a_namespace(limit))),
            parsing: Arc::new(Semaphore::new(1)),
            tenants_parsing: Arc::new(Semaphore::new(1)),
            pulls_by_namespace: TurnsByKey::new(PULLS_OF_A_NAMESPACE),
            admin_servers: Memory::limited_to(ADMIN_PULL_BYTES.max(limit)),
        }
    }

    fn share(&self, owner: &Owner) -> &Share {
        if *owner == Owner::Admin { &self.admin } else { &self.tenants }
    }

    pub fn memory(&self, owner: &Owner) -> Memory {
        self.share(owner).memory.clone()
    }

    pub fn memory_for_servers(&self, owner: &Owner) -> Memory {
        if *owner == Owner::Admin { self.admin_servers.clone() } else { self.memory(owner) }
    }

    /// A catalog that is larger could never be admitted, so its reading stops there.
    pub fn most_for_a_catalog(&self, owner: &Owner) -> usize {
        (if *owner == Owner::Admin { self.limit } else { room_of_a_namespace(self.limit) }) as usize
    }

    pub async fn turn_to_pull(&self, owner: &Owner) -> Result<Turn> {
        let of_namespace = match owner {
            Owner::Admin => None,
            Owner::Tenant(namespace) => Some(self.pulls_by_namespace.wait(namespace).await?),
        };
        Turn::wait(of_namespace, &self.share(owner).turns).await
    }

    pub async fn turn_to_parse(&self, owner: &Owner) -> Result<Turn> {
        let among_tenants = match owner {
            Owner::Admin => None,
            Owner::Tenant(_) => Some(self.tenants_parsing.clone().acquire_owned().await?),
        };
        Turn::wait(among_tenants, &self.parsing).await
    }

    /// The catalog that a source holds now.
    pub fn held_by(&self, source: &str) -> Option<Arc<Catalog>> {
        self.kept.lock().iter().filter(|kept| kept.holders.contains_key(source)).find_map(|kept| kept.catalog.upgrade())
    }

    /// Lets a source hold the catalog that is in memory under this key, if there is one and it fits the source's share.
    pub fn share_with(&self, holder: &Holder, key: &str) -> Result<Option<Arc<Catalog>>> {
        let mut all = self.kept.lock();
        let mut with_key = all.iter().enumerate().filter(|(_, kept)| kept.key.as_deref() == Some(key));
        let found = with_key.find_map(|(index, kept)| Some((index, kept.catalog.upgrade()?)));
        let Some((index, catalog)) = found else { return Ok(None) };
        let others = all.iter().filter(|kept| kept.key.as_deref() != Some(key));
        self.check_shares(&others.collect::<Vec<_>>(), all[index].bytes, holder)?;
        all[index].holders.insert(holder.source.clone(), holder.owner.clone());
        Ok(Some(catalog))
    }

    /// Says why a new catalog of this size would not be admitted.
    pub fn check(&self, holder: &Holder, bytes: u64) -> Result<()> {
        self.check_all(&self.kept.lock(), bytes, holder)
    }

    /// Counts a new catalog, or says why it does not fit.
    pub fn admit(&self, holder: &Holder, catalog: Catalog, key: Option<String>) -> Result<Arc<Catalog>> {
        let bytes = catalog.memory_bytes() as u64;
        let mut all = self.kept.lock();
        all.retain(|kept| kept.catalog.strong_count() > 0);
        self.check_all(&all, bytes, holder)?;
        let catalog = Arc::new(catalog);
        let holders = [(holder.source.clone(), holder.owner.clone())].into();
        all.push(Kept { catalog: Arc::downgrade(&catalog), bytes, holders, key });
        Ok(catalog)
    }

    /// Notes that a source holds only this catalog from now on, or none.
    pub fn hold_only(&self, source: &str, catalog: Option<&Arc<Catalog>>) {
        for kept in self.kept.lock().iter_mut() {
            if catalog.map(Arc::as_ptr) != Some(kept.catalog.as_ptr()) {
                kept.holders.remove(source);
            }
        }
    }

    fn check_all(&self, all: &[Kept], bytes: u64, holder: &Holder) -> Result<()> {
        let all: Vec<_> = all.iter().collect();
        self.check_shares(&all, bytes, holder)?;
        check_room(self.limit, "all catalogs", used_beside(holder, &all, |_| true), bytes)
    }

    fn check_shares(&self, others: &[&Kept], bytes: u64, holder: &Holder) -> Result<()> {
        if holder.owner == Owner::Admin {
            return Ok(());
        }
        let by_namespace =
            used_beside(holder, others, |kept| kept.holders.values().any(|owner| *owner == holder.owner));
        check_room(room_of_a_namespace(self.limit), "the catalogs of one namespace", by_namespace, bytes)?;
        let by_tenants = used_beside(holder, others, |kept| kept.holders.values().any(|owner| *owner != Owner::Admin));
        check_room(self.limit / 2, "the catalogs outside the global namespace", by_tenants, bytes)
    }
}

/// What the catalogs of one tenant's namespace may take, if all catalogs may take `limit`.
fn room_of_a_namespace(limit: u64) -> u64 {
    limit / 3
}

/// The memory that the selected catalogs take. The source's present catalog is about to be replaced and does not count.
/// Otherwise a catalog that takes more than half of its room could never be updated.
fn used_beside(holder: &Holder, catalogs: &[&Kept], counts: impl Fn(&Kept) -> bool) -> u64 {
    let stays = |kept: &Kept| kept.catalog.strong_count() > 0 && !kept.holders.contains_key(&holder.source);
    catalogs.iter().filter(|kept| stays(kept) && counts(kept)).map(|kept| kept.bytes).sum()
}

/// The message leaves out `used`, which differs at every try and would tell a tenant about other tenants.
fn check_room(room: u64, whose: &str, used: u64, bytes: u64) -> Result<()> {
    ensure!(
        used + bytes <= room,
        "its catalog takes {} MiB of memory, and does not fit into the {} MiB that {whose} share; \
                 --catalog-memory sets that",
        bytes.div_ceil(MIB),
        room / MIB,
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use olm_catalog::{Keep, Reader};

    use super::*;

    fn catalog() -> Catalog {
        let mut reader = Reader::new(Keep::Graph);
        reader.read("catalog.json", &br#"{"schema": "olm.package", "name": "shop"}"#[..]).unwrap();
        reader.finish().unwrap()
    }

    /// A new source in this namespace. The admin's is the empty one.
    fn source(namespace: &str, uid: &str) -> Holder {
        let owner = if namespace.is_empty() { Owner::Admin } else { Owner::Tenant(namespace.into()) };
        Holder { source: uid.into(), owner }
    }

    fn room_for(catalogs: u64) -> Budget {
        Budget::new(catalogs * catalog().memory_bytes() as u64)
    }

    #[test]
    fn tenants_leave_half_to_the_admin_and_a_catalog_can_always_be_updated() {
        let budget = room_for(6);
        let admit = |namespace, uid| budget.admit(&source(namespace, uid), catalog(), None);
        let refusal = |namespace| admit(namespace, "refused").unwrap_err().to_string();

        let mut held = vec![admit("greedy", "1").unwrap(), admit("greedy", "2").unwrap()];
        assert!(refusal("greedy").contains("one namespace"));
        held.push(admit("modest", "3").unwrap());
        assert!(refusal("modest").contains("outside the global namespace"));
        held.extend(["4", "5", "6"].map(|uid| admit("", uid).unwrap()));
        assert!(refusal("").contains("all catalogs"));

        assert!(admit("greedy", "1").is_ok(), "an update");
        held.pop();
        assert!(admit("", "7").is_ok(), "a catalog that nothing holds no longer counts");
    }

    #[test]
    fn a_shared_catalog_counts_once_but_for_every_owner() {
        let budget = room_for(3);
        let keys = ["old", "new"];
        let admins = keys.map(|key| budget.admit(&source("", key), catalog(), Some(key.into())).unwrap());
        for namespace in ["a", "b", "c", "d"] {
            let shared = budget.share_with(&source(namespace, namespace), "old").unwrap().unwrap();
            assert!(Arc::ptr_eq(&shared, &admins[0]));
        }
        assert!(budget.share_with(&source("a", "second"), "new").is_err());
        budget.hold_only("a", None);
        assert!(budget.share_with(&source("a", "second"), "new").unwrap_err().to_string().contains("outside"));
        drop(admins);
        assert!(budget.share_with(&source("", "later"), "new").unwrap().is_none());
    }
}
