//! Whether this replica may write.

use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

/// How long this replica may write. It lapses by the clock, so a stuck elector cannot prolong it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Term {
    Standby,
    Until(Instant),
    Unlimited,
}

impl Term {
    pub(super) fn holds(&self) -> bool {
        match self {
            Self::Standby => false,
            Self::Until(end) => Instant::now() < *end,
            Self::Unlimited => true,
        }
    }
}

/// A view of whether this replica leads. Leadership can be lost and won again.
#[derive(Clone, Debug)]
pub struct Leadership(watch::Receiver<Term>);

impl Leadership {
    /// Leadership that never ends.
    pub fn uncontested() -> Self {
        Self(watch::channel(Term::Unlimited).1)
    }

    pub(crate) fn contested() -> (watch::Sender<Term>, Self) {
        let (sender, receiver) = watch::channel(Term::Standby);
        (sender, Self(receiver))
    }

    /// Whether this replica may write now.
    pub fn is_leader(&self) -> bool {
        self.0.borrow().holds()
    }

    /// Waits until this replica leads.
    pub async fn acquired(&self) {
        if self.0.clone().wait_for(Term::holds).await.is_err() {
            std::future::pending().await
        }
    }

    /// Waits until this replica does not lead.
    pub async fn lost(&self) {
        let mut terms = self.0.clone();
        loop {
            let term = *terms.borrow_and_update();
            match term {
                Term::Unlimited => {
                    if terms.changed().await.is_err() {
                        std::future::pending().await
                    }
                }
                Term::Until(end) if term.holds() => tokio::select! {
                    () = sleep_until(end) => {}
                    Ok(()) = terms.changed() => {}
                },
                Term::Until(_) | Term::Standby => return,
            }
        }
    }
}
