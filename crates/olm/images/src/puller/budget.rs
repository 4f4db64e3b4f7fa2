//! One budget of memory for all catalogs and pulls, in which tenants cannot crowd out the admin.

use std::sync::{Arc, Weak};

use anyhow::{Result, ensure};
use container_image::Memory;
use olm_catalog::Catalog;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MIB: u64 = 1 << 20;
/// What the pulls under way may hold, for the admin's sources and for all others together.
const ADMIN_PULL_BYTES: u64 = 48 * MIB;
const TENANT_PULL_BYTES: u64 = 32 * MIB;
/// How many pulls of either kind run at once. Each has a connection with its buffers, and a thread.
const PULLS_AT_ONCE: usize = 24;

/// Whose source something is pulled for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The source is in the global namespace.
    Admin,
    /// It is in this other namespace.
    Tenant(String),
}

pub struct Budget {
    /// For all catalogs that are kept.
    limit: u64,
    kept: Mutex<Vec<Kept>>,
    admin: Share,
    tenants: Share,
    /// Parsing takes the most memory and waits for nobody, so only one thing is parsed at a time.
    parsing: Arc<Semaphore>,
}

/// What the pulls of the admin, or of all tenants, draw on.
struct Share {
    turns: Arc<Semaphore>,
    memory: Memory,
}

/// A catalog counts for as long as anything holds it, and for the owner who first asked for it.
struct Kept {
    catalog: Weak<Catalog>,
    bytes: u64,
    owner: Owner,
    /// What it is shared under, if it came from an image.
    key: Option<String>,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        let share = |bytes| Share { turns: Arc::new(Semaphore::new(PULLS_AT_ONCE)), memory: Memory::limited_to(bytes) };
        Self {
            limit,
            kept: Mutex::default(),
            admin: share(ADMIN_PULL_BYTES),
            tenants: share(TENANT_PULL_BYTES),
            parsing: Arc::new(Semaphore::new(1)),
        }
    }

    fn share(&self, owner: &Owner) -> &Share {
        if *owner == Owner::Admin { &self.admin } else { &self.tenants }
    }

    pub fn memory(&self, owner: &Owner) -> Memory {
        self.share(owner).memory.clone()
    }

    pub async fn turn_to_pull(&self, owner: &Owner) -> Result<OwnedSemaphorePermit> {
        Ok(self.share(owner).turns.clone().acquire_owned().await?)
    }

    pub async fn turn_to_parse(&self) -> Result<OwnedSemaphorePermit> {
        Ok(self.parsing.clone().acquire_owned().await?)
    }

    /// The catalog that is in memory under this key.
    pub fn shared(&self, key: &str) -> Option<Arc<Catalog>> {
        self.kept.lock().iter().filter(|kept| kept.key.as_deref() == Some(key)).find_map(|kept| kept.catalog.upgrade())
    }

    /// Says why a catalog of this size would not be admitted.
    pub fn check(&self, bytes: u64, owner: &Owner, replaces: &Weak<Catalog>) -> Result<()> {
        self.check_beside(&self.kept.lock(), bytes, owner, replaces)
    }

    /// Counts a catalog, or says why it does not fit. The catalog that it replaces is about to go and does not count,
    /// or else a catalog that takes more than half of its room could never be updated.
    pub fn admit(
        &self,
        catalog: Catalog,
        key: Option<String>,
        owner: &Owner,
        replaces: &Weak<Catalog>,
    ) -> Result<Arc<Catalog>> {
        let bytes = catalog.memory_bytes() as u64;
        let mut kept = self.kept.lock();
        kept.retain(|kept| kept.catalog.strong_count() > 0);
        self.check_beside(&kept, bytes, owner, replaces)?;
        let catalog = Arc::new(catalog);
        kept.push(Kept { catalog: Arc::downgrade(&catalog), bytes, owner: owner.clone(), key });
        Ok(catalog)
    }

    /// The message leaves out what others use, which would change it at every try and tell a tenant about others.
    fn check_beside(&self, kept: &[Kept], bytes: u64, owner: &Owner, replaces: &Weak<Catalog>) -> Result<()> {
        let staying = || kept.iter().filter(|kept| kept.catalog.strong_count() > 0 && !kept.catalog.ptr_eq(replaces));
        let fits = |room: u64, whose: &str, counts: &dyn Fn(&Owner) -> bool| {
            let used: u64 = staying().filter(|kept| counts(&kept.owner)).map(|kept| kept.bytes).sum();
            ensure!(
                used + bytes <= room,
                "its catalog takes {} MiB of memory, and does not fit into the {} MiB that {whose} share; \
                 --catalog-memory sets that",
                bytes.div_ceil(MIB),
                room / MIB,
            );
            Ok(())
        };
        if *owner != Owner::Admin {
            fits(self.limit / 3, "the catalogs of one namespace", &|other| other == owner)?;
            fits(self.limit / 2, "the catalogs outside the global namespace", &|other| *other != Owner::Admin)?;
        }
        fits(self.limit, "all catalogs", &|_| true)
    }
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

    #[test]
    fn tenants_leave_half_to_the_admin_and_a_catalog_can_always_be_updated() {
        let budget = Budget::new(6 * catalog().memory_bytes() as u64);
        let admit = |owner: &Owner| budget.admit(catalog(), None, owner, &Weak::new());
        let refusal = |owner: &Owner| admit(owner).unwrap_err().to_string();
        let greedy = Owner::Tenant("greedy".into());
        let modest = Owner::Tenant("modest".into());

        let mut held = vec![admit(&greedy).unwrap(), admit(&greedy).unwrap()];
        assert!(refusal(&greedy).contains("one namespace"));
        held.push(admit(&modest).unwrap());
        assert!(refusal(&modest).contains("outside the global namespace"));
        held.extend([(); 3].map(|()| admit(&Owner::Admin).unwrap()));
        assert!(refusal(&Owner::Admin).contains("all catalogs"));

        let update = budget.admit(catalog(), Some("key".into()), &greedy, &Arc::downgrade(&held[0])).unwrap();
        assert!(Arc::ptr_eq(&budget.shared("key").unwrap(), &update));
        drop(update);
        assert!(budget.shared("key").is_none());
        held.pop();
        assert!(admit(&Owner::Admin).is_ok(), "a catalog that nothing holds no longer counts");
    }
}
