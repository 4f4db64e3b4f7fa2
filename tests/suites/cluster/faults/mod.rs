//! Both operators under seeded faults. `STEWARD_SEEDS` is how many seeds run, and `STEWARD_FIRST_SEED` the first.
//!
//! A seed fixes which faults strike and at which request. The order of requests is still the machine's.

mod dns;
mod inventory;
mod olm;
mod refusals;
mod restore;
mod stalls;
mod storm;

use std::{env, ops::Range};

use anyhow::{Context, Result};

/// Two seeds are enough to meet every kind of fault once.
pub fn seeds() -> Result<Range<u64>> {
    let number = |name: &str, default| env::var(name).map_or(Ok(default), |text| text.parse()).context(name.to_owned());
    let first = number("STEWARD_FIRST_SEED", 0)?;
    Ok(first..first + number("STEWARD_SEEDS", 2)?)
}
